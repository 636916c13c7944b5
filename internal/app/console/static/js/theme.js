// Follows the system's light or dark theme until the other one is chosen.

import { h } from "./dom.js";
import { icon } from "./icons.js";

const KEY = "tidemark.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

function toggle() {
  if (localStorage.getItem(KEY) === (systemIsDark.matches ? "light" : "dark")) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, systemIsDark.matches ? "light" : "dark");
  applyTheme();
}

export const themeButton = () => h("button.item", { type: "button", onclick: toggle }, icon("theme"), h("span", "Switch theme"));
