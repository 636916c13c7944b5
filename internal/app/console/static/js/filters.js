// Filters and paging for the lists. Both live in the address.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { go, href, route } from "./router.js";
import { onStatus, status } from "./status.js";
import { loading } from "./widgets.js";

export const PAGE_SIZE = 50;

export const field = (label, control) => h("label.field", h("span.label", label), control);

const options = (values, chosen) => [
  h("option", { value: "" }, "Any"),
  [...new Set([...values, chosen])].filter(Boolean).map((value) => h("option", { value, selected: value === chosen }, value)),
];

export function selectFilter(label, name, values) {
  return field(label, h("select", { name, id: name }, options(values, route().parameters[name])));
}

export function textFilter(label, name, placeholder) {
  const value = route().parameters[name];
  return field(label, h("input", { name, id: name, value, placeholder, autocomplete: "off", spellcheck: "false" }));
}

/** Offers the streams' names as soon as they are known. */
export function streamFilter(signal) {
  const filter = selectFilter("Stream", "stream", []);
  const select = filter.querySelector("select");
  onStatus(signal, () => {
    const names = status.streams?.map((stream) => stream.name) ?? [];
    const offered = [...select.options].map((option) => option.value);
    if (names.some((name) => !offered.includes(name))) fill(select, options(names, select.value));
  });
  return filter;
}

/** Returns the list that the address names: its filter, and the marks (ids) at which the earlier pages ended. */
export function listing() {
  const { name, parameters: { pages, ...filter } } = route();
  const trail = pages?.split("-") ?? [];
  return { name, filter, trail, mark: trail.at(-1) };
}

export function filterBar(...fields) {
  const { name, filter } = listing();
  function onsubmit(event) {
    event.preventDefault();
    const typed = [...new FormData(event.target)].map(([key, value]) => [key, value.trim()]);
    go(href(name, { ...filter, ...Object.fromEntries(typed) }));
  }
  return h("form.filters", { onsubmit, "aria-label": "Filters" },
    fields,
    h("div.actions",
      h("button.button", { id: "apply" }, "Apply"),
      Object.keys(filter).length > 0 && h("a.button.quiet", { href: href(name) }, "Clear")));
}

/** Links to the pages around a listing. Next is the mark of the following page, if there is one. */
export function pager({ name, filter, trail }, next) {
  const link = (label, marks) => h("a.button", { href: href(name, { ...filter, pages: marks.join("-") }) }, label);
  return Boolean(next || trail.length) && h("nav.pager", { "aria-label": "Pages" },
    h("span.muted", `Page ${trail.length + 1}`),
    trail.length > 0 && link("Previous", trail.slice(0, -1)),
    next && link("Next", [...trail, next]));
}

/** Loads the present page of a list that the API gives newest first, under a key of its answer. */
export function newestFirst(path, key, draw) {
  const list = listing();
  return loading(async () => {
    const answer = await get(path, { ...list.filter, before: list.mark, limit: PAGE_SIZE + 1 });
    const rows = answer[key].slice(0, PAGE_SIZE);
    return [draw(rows), pager(list, answer[key].length > PAGE_SIZE && rows.at(-1).id)];
  });
}
