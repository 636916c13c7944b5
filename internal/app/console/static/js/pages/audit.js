import { h } from "../dom.js";
import { filterBar, newestFirst, streamFilter, textFilter } from "../filters.js";
import { foldedJSON } from "../json.js";
import { href } from "../router.js";
import { empty, heading, table, time } from "../widgets.js";

function log(rows) {
  return h("div.card.flush.audit", table(rows, {
    When: (row) => time(row.at),
    Actor: (row) => h("bdi", row.actor),
    Action: (row) => h("a.code", { href: href("audit", { action: row.action }) }, row.action),
    Stream: (row) => row.stream || h("span.muted", "–"),
    "Reason and detail": (row) => [row.reason && h("p", row.reason), row.detail && foldedJSON("Detail", row.detail)],
  }));
}

export function auditPage({ signal }) {
  return [
    heading("Audit log", "Who did what and why, newest first. It can only be added to."),
    filterBar(streamFilter(signal), textFilter("Action", "action", "such as quarantine.replay")),
    newestFirst("audit", "entries", (rows) =>
      rows.length > 0 ? log(rows) : empty("Nothing on record", "No replay, discard, backfill or other action matches.")),
  ];
}
