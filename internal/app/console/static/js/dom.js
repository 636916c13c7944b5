// Builds elements. This is the only way from a string into the page, and it makes only text.

import { visible } from "./text.js";

const absent = (value) => value === undefined || value === null || value === false;

function build(namespace, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (!absent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

/** h("a.button", {href, onclick}, "text", nodes) makes an element. The attributes are optional. */
export const h = (selector, ...content) => build("http://www.w3.org/1999/xhtml", selector, content);

/** Like h, for SVG. */
export const svg = (selector, ...content) => build("http://www.w3.org/2000/svg", selector, content);

/** Replaces an element's children. Arrays are flattened; undefined, null and false are left out. */
export function fill(element, ...content) {
  const children = new DocumentFragment();
  for (const child of content.flat(Infinity)) {
    if (child instanceof Node) children.append(child);
    else if (!absent(child)) visible(String(child)).forEach((node) => children.append(node));
  }
  element.replaceChildren(children);
  return element;
}

/** Changes a node in place to look like another, so that focus and selection survive. It copies no listeners. */
export function patch(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName || node instanceof Text) return node.replaceWith(model);

  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  const [present, wanted] = [[...node.childNodes], [...model.childNodes]];
  wanted.forEach((child, i) => (present[i] ? patch(present[i], child) : node.append(child)));
  present.slice(wanted.length).forEach((child) => child.remove());
}
