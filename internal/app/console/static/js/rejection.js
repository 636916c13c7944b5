// Shows one rejected delivery, and a conflict as a field-by-field difference.

import { h } from "./dom.js";
import { number } from "./format.js";
import { foldedJSON, jsonView } from "./json.js";
import { badge, code, facts, findLink, table, time } from "./widgets.js";

const side = (tag, value) => (value === undefined ? h("em.muted", "absent") : h(tag, jsonView(value)));

function differences(rows) {
  return h("div.differences", table(rows, {
    Field: (row) => code(row.path),
    "Stored, and kept": (row) => side("div.stored", row.stored),
    "Delivered, and rejected": (row) => side("div.delivered", row.delivered),
  }));
}

export function rejectionCard(rejection) {
  const { operationId, payload } = rejection;
  return h("article.card",
    h("header", h("h2", operationId ? findLink(operationId) : "No operation id"), badge(rejection.code, rejection.code)),
    h("p", rejection.detail),
    rejection.differences && differences(rejection.differences),
    facts({
      Stream: rejection.stream,
      Deliveries: number(rejection.count),
      "First seen": time(rejection.firstSeenAt),
      "Last seen": time(rejection.lastSeenAt),
    }),
    payload && foldedJSON("Delivered payload", payload));
}
