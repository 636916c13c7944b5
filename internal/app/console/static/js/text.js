// Makes every character of a string visible, so that text from the chain cannot
// hide, or reorder what stands around it.

// The event ledger spells a NUL or a byte that is not UTF-8 as U+FFFD and two hex digits.
const UNSEEN = /(\uFFFD[0-9a-f]{2}|(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

function mark(unseen) {
  const code = unseen.codePointAt(0);
  const node = document.createElement("span");
  node.className = "unseen";
  node.textContent = code === 0xfffd ? `0x${unseen.slice(1)}` : `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
  return node;
}

/** Returns text as nodes, with a labelled mark in place of each character that would not show. */
export function visible(text) {
  return text.split(UNSEEN).flatMap((part, i) => (i % 2 ? mark(part) : part ? new Text(part) : []));
}
