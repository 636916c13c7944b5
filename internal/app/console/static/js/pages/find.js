import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { operationCards } from "../operation.js";
import { count } from "../format.js";
import { go, href } from "../router.js";
import { empty, heading, loading, notice } from "../widgets.js";

const SECRET_SEED = /S[A-D][A-Z2-7]{54}/;

async function results(q) {
  const { kind, fates: results, complete, notes } = await get("find", { q });
  const nothing = complete
    ? empty(`No stream knows this ${kind}`, "Check that it is whole, and that it belongs to this network.")
    : empty("Nothing found so far", `The search was not complete, so this ${kind} may exist.`);
  return [
    notes.map((note) => notice("busy", "Partial search", note)),
    results.length > 0 ? h("p.muted", { role: "status" }, `${count(results.length, "result")} for this ${kind}`) : nothing,
    results.map((operation) => operationCards(operation, { open: results.length === 1 })),
  ];
}

export function findPage({ parameters: { q } }) {
  const label = "Operation id, transaction hash or address";
  const input = h("input.code", { id: "q", value: q, placeholder: label, "aria-label": label, autofocus: true, autocomplete: "off", spellcheck: "false" });
  const problem = h("p.problem", { role: "alert" });

  function onsubmit(event) {
    event.preventDefault();
    if (!SECRET_SEED.test(input.value)) return go(href("find", { q: input.value.trim() }));
    input.value = ""; // the daemon would refuse it too, but by then it would be in the browser's history
    fill(problem, "That looks like a secret seed, so it was not sent. Search for the account's G address.");
  }

  return [
    heading("Find", "What became of an operation, a transaction or an account's operations, in every stream."),
    h("form.search", { role: "search", onsubmit }, input, h("button.button.primary", "Find")),
    problem,
    q ? loading(() => results(q)) : empty("Follow one payment or call", "See whether it was applied, quarantined, rejected, passed over or not reached yet."),
  ];
}
