// Shows what became of one operation in one stream.

import { h } from "./dom.js";
import { number } from "./format.js";
import { foldedJSON } from "./json.js";
import { rejectionCard } from "./rejection.js";
import { badge, code, entryLink, facts, findLink, notice, table, time } from "./widgets.js";

const abridge = (id) => `${id.slice(0, 8)}…${id.slice(-8)}`;

function abridgedLink(id) {
  return Object.assign(findLink(id, abridge(id)), { title: id });
}

const exchanged = (leg) => leg.sentAsset && (leg.sentAsset !== leg.asset || leg.sentAmount !== leg.amount);

function transfers(legs) {
  return table(legs, {
    Movement: (leg) => leg.kind,
    From: (leg) => leg.from && abridgedLink(leg.from),
    To: (leg) => leg.to && [abridgedLink(leg.to), leg.toMuxedId && h("p.muted", `muxed id ${leg.toMuxedId}`)],
    Amount: (leg) => code(leg.amount),
    Asset: (leg) => code(leg.asset), // whole, since anyone can issue a code and grind an issuer's ends
    ...(legs.some(exchanged) && { "Paid with": (leg) => code(`${leg.sentAmount} ${leg.sentAsset}`) }),
  });
}

/** Returns an operation's card and those of its rejections. Open shows the payload at once. */
export function operationCards(operation, { open }) {
  const { entry, payload } = operation;
  const hash = payload?.transaction_hash;
  const card = h("article.card",
    h("header", h("h2", code(operation.operationId)), badge(operation.status)),
    operation.note && h("p", operation.note),
    entry && notice("warn", ["Quarantine entry ", entryLink(entry.id)], code(entry.reason), h("p", entry.detail)),
    facts({
      Stream: operation.stream,
      Type: operation.type && code(operation.type),
      Recorded: operation.recordedAt && time(operation.recordedAt),
      "Feed position": operation.feedPosition && number(operation.feedPosition),
      Transaction: typeof hash === "string" && /^[0-9a-f]{64}$/.test(hash) && abridgedLink(hash),
      Memo: operation.memo && h("bdi.code.memo", operation.memo),
    }),
    operation.transfers && transfers(operation.transfers),
    payload && foldedJSON("Stored payload", payload, { open }),
    operation.fingerprint && h("p.muted.small", "Fingerprint ", code(operation.fingerprint)));
  return [card, operation.rejections?.map(rejectionCard)];
}
