// Each listing is written to the audit log, so this page loads when asked to and never by itself.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { PAGE_SIZE, filterBar, listing, pager, selectFilter, streamFilter, textFilter } from "../filters.js";
import { age, count, number, utc, words } from "../format.js";
import { resolveButtons } from "../resolve.js";
import { href, reload } from "../router.js";
import { unresolved } from "../status.js";
import { badge, code, empty, entryLink, heading, loading, table } from "../widgets.js";

const REASONS = ["UNKNOWN_SCHEMA_VERSION", "UNKNOWN_OPERATION_TYPE", "UNKNOWN_CONTRACT_SHAPE", "UNDECODABLE", "PROJECTION_FAILED", "HELD"];
const STATES = ["unresolved", "pending", "evicted", "exhausted", "superseded", "replayed", "discarded"];

const entries = (n) => count(n, "entry", "entries");

function stateTabs(filter, counts) {
  const all = { ...counts, unresolved: unresolved(counts) };
  return h("nav.tabs", { "aria-label": "States" }, STATES.map((state) =>
    h("a", { href: href("quarantine", { ...filter, state }), "aria-current": String(state === filter.state) },
      words(state), " ", h("span.count", number(all[state])))));
}

function allMatching(filter) {
  const conditions = Object.entries(filter).map(([name, value], i) => [i > 0 && ", ", `${name} `, code(value)]);
  const scope = [filter.stream ? "On every page, with " : "On every page and in every stream, with ", conditions, "."];
  return { subject: "all matching entries", scope, target: { all: filter } };
}

function workList(rows, filter) {
  const boxes = new Map(rows.filter((entry) => !entry.resolvedAt).map(({ id }) =>
    [id, h("input", { type: "checkbox", "aria-label": `Select entry ${id}`, onchange: update })]));
  const selected = () => [...boxes.keys()].filter((id) => boxes.get(id).checked);
  const everyBox = h("input", { type: "checkbox", onchange: selectPage });
  const tally = h("span.muted", { role: "status" });
  const forSelected = resolveButtons("selected", () => ({ subject: entries(selected().length), target: { quarantineIds: selected() } }));

  function selectPage() {
    boxes.forEach((box) => (box.checked = everyBox.checked));
    update();
  }

  function update() {
    const n = selected().length;
    Object.assign(everyBox, { checked: n === boxes.size, indeterminate: n > 0 && n < boxes.size });
    forSelected.forEach((button) => (button.disabled = n === 0));
    fill(tally, n > 0 && `${number(n)} selected`);
  }

  update();
  return h("div.card.flush",
    boxes.size > 0 && h("div.toolbar",
      h("label.check", everyBox, "Select page"),
      h("div.actions", forSelected, tally),
      h("div.actions.aside", resolveButtons("all matching", () => allMatching(filter)))),
    table(rows, {
      Entry: (entry) => h("span.check", boxes.get(entry.id), entryLink(entry.id)),
      State: (entry) => badge(entry.state),
      Reason: (entry) => [code(entry.reason), h("p.muted.small.clamp", entry.detail)],
      Operation: (entry) => [code(entry.operationId), h("p.muted.small", h("bdi", entry.type))],
      Stream: (entry) => entry.stream,
      Attempts: (entry) => entry.attempts,
      Age: (entry) => h("time", { datetime: entry.createdAt, title: utc(entry.createdAt) }, age(entry.createdAt)),
    }));
}

export function quarantinePage({ signal }) {
  const list = listing();
  const filter = { state: "unresolved", ...list.filter };
  const filtered = Object.keys(list.filter).length > 0 || list.mark;
  return [
    heading("Quarantine", "Events that are in the event ledger but could not be projected, oldest first.",
      h("button.button", { type: "button", id: "refresh", onclick: reload }, "Refresh")),
    filterBar(
      streamFilter(signal),
      selectFilter("Reason", "reason", REASONS),
      textFilter("Type", "type", "Any"),
      textFilter("Contract", "contractId", "Any"),
      textFilter("Older than", "olderThan", "such as 2h"),
      textFilter("Newer than", "newerThan", "such as 30m")),
    loading(async () => {
      const answer = await get("events/quarantine", { ...filter, after: list.mark, limit: PAGE_SIZE });
      return [
        stateTabs(filter, answer.counts),
        (filter.type || filter.contractId || filter.olderThan || filter.newerThan) && h("p.muted.small", "The counts go by stream and reason only."),
        answer.entries.length > 0 ? workList(answer.entries, filter)
          : filtered ? empty("No entry matches", "Try another state, or clear the filters.")
          : empty("Nothing is waiting", "An event comes here when this deployment cannot project it."),
        pager(list, answer.next),
      ];
    }),
  ];
}
