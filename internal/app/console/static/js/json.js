// Reads and shows JSON without rounding it: amounts and ids are often wider than a double.

import { h } from "./dom.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]|[^\s,:[\]{}"]+/g;

/** A number that a double would change, kept as it was written. */
class Exact {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

/** Like JSON.parse, but a number that would not print as it was written becomes an Exact. */
export function parse(text) {
  JSON.parse(text); // throws if it is malformed, so the tokens below can be trusted
  const tokens = text.matchAll(TOKEN);
  const next = () => tokens.next().value[0];

  function read(token) {
    if (token === "[") {
      const array = [];
      while ((token = next()) !== "]") array.push(read(token));
      return array;
    }
    if (token === "{") {
      const object = Object.create(null); // a payload may have a key such as __proto__
      while ((token = next()) !== "}") object[JSON.parse(token)] = read(next());
      return object;
    }
    const value = JSON.parse(token);
    return typeof value === "number" && String(value) !== token ? new Exact(token) : value;
  }
  return read(next());
}

function spell(value, indent) {
  if (typeof value === "string") return h("bdi.string", JSON.stringify(value));
  if (typeof value !== "object" || value === null || value instanceof Exact) return h("span.literal", String(value));

  const isArray = Array.isArray(value);
  const members = Object.entries(value).map(([key, member], i) => [
    new Text(`${i ? "," : ""}\n${indent}  `),
    !isArray && [h("bdi.key", JSON.stringify(key)), ": "],
    spell(member, `${indent}  `),
  ]);
  return [isArray ? "[" : "{", members, members.length > 0 && new Text(`\n${indent}`), isArray ? "]" : "}"];
}

/** Shows a parsed value, indented. */
export const jsonView = (value) => h("pre.json", spell(value, ""));

/** A jsonView behind a summary. A value can be megabytes, so it is drawn when first opened. */
export function foldedJSON(summary, value, { open = false } = {}) {
  const details = h("details", { open }, h("summary", summary));
  details.addEventListener("toggle", () => details.append(jsonView(value)), { once: true });
  return details;
}
