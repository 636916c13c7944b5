// The small parts that pages share.

import { fill, h } from "./dom.js";
import { utc, words } from "./format.js";
import { href } from "./router.js";

const TONES = {
  good: ["live", "applied", "replayed"],
  busy: ["starting", "catching-up", "standby", "waiting"],
  warn: ["stalled", "pending", "evicted", "quarantined", "re-quarantined", "held", "STALE_INGESTION_EVENT"],
  bad: ["halted", "stopped", "exhausted", "rejected", "EVENT_ID_CONFLICT", "INVALID_EVENT"],
};

/** Shows a state, an outcome or a code in its colour. */
export function badge(name, label = words(name)) {
  return h("span.badge", { "data-tone": Object.keys(TONES).find((tone) => TONES[tone].includes(name)) }, label);
}

export const brand = () => h("div.brand", h("img", { src: "icon.svg", alt: "" }), "Tidemark");
export const code = (text) => h("bdi.code", text);
export const time = (at) => h("time", { datetime: at }, utc(at));
export const findLink = (q, label = q) => h("a.code", { href: href("find", { q }) }, label);
export const entryLink = (id) => h("a", { href: href(`quarantine/${id}`) }, `#${id}`);

export function heading(title, purpose, ...actions) {
  return h("header.heading", h("div", h("h1", { tabindex: -1 }, title), h("p.muted", purpose)), h("div.actions", actions));
}

export const notice = (tone, title, ...body) => h("div.notice", { "data-tone": tone }, h("strong", title), h("div", body));

export const failure = (title, error, ...more) => h("div", { role: "alert" }, notice("bad", title, h("p", error.message), more));

export const empty = (title, hint) => h("div.card.empty", h("strong", title), h("p.muted", hint));

export const skeleton = () => h("div.card.skeleton", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

/** Lists {label: value}, without the values that are missing. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value);
  return h("dl.facts", known.map(([label, value]) => h("div", h("dt", label), h("dd", value))));
}

/** Makes a table from {heading: row => cell}. Each cell knows its heading, for the narrow layout. */
export function table(rows, columns) {
  const all = Object.entries(columns);
  return h("table",
    h("thead", h("tr", all.map(([label]) => h("th", { scope: "col" }, label)))),
    h("tbody", rows.map((row) => h("tr", all.map(([label, cell]) => h("td", { "data-label": label }, h("div", cell(row))))))));
}

/** Shows a skeleton, then what load returns, or its error with a button to try again. */
export function loading(load) {
  const region = h("div.stack", { tabindex: -1 });
  async function attempt() {
    fill(region, skeleton());
    try {
      fill(region, await load());
    } catch (error) {
      const again = () => {
        region.focus();
        attempt();
      };
      fill(region, failure("This could not be loaded", error, h("button.button", { type: "button", onclick: again }, "Try again")));
    }
  }
  attempt();
  return region;
}
