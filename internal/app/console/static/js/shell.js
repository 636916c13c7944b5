// The frame around the pages: navigation, the state of the connection, theme and signing out.

import { fill, h } from "./dom.js";
import { compact } from "./format.js";
import { icon } from "./icons.js";
import { auditPage } from "./pages/audit.js";
import { entryPage } from "./pages/entry.js";
import { findPage } from "./pages/find.js";
import { quarantinePage } from "./pages/quarantine.js";
import { rejectionsPage } from "./pages/rejections.js";
import { streamsPage } from "./pages/streams.js";
import { href, route } from "./router.js";
import { end } from "./session.js";
import { onStatus, status, unresolved, watchStatus } from "./status.js";
import { themeButton } from "./theme.js";
import { brand, empty, heading } from "./widgets.js";

// A page is a function of the route and a signal that aborts when it is left.
const PAGES = [
  { name: "streams", title: "Streams", draw: streamsPage },
  { name: "find", title: "Find", draw: findPage },
  { name: "quarantine", title: "Quarantine", draw: (at) => (at.id ? entryPage(at) : quarantinePage(at)) },
  { name: "rejections", title: "Rejections", draw: rejectionsPage },
  { name: "audit", title: "Audit log", draw: auditPage },
];

const MISSING = { title: "Not found", draw: () => [heading("Not found"), empty("There is no such page", "Choose one from the menu.")] };

/** Draws the frame into the body, and returns the function that shows the address's page in it. */
export function shell(signal) {
  const main = h("main.stack");
  const waiting = h("span.count", { title: "Unresolved entries" });
  const connection = h("p.connection");
  const links = PAGES.map(({ name, title }) => h("a.item", { href: href(name) }, icon(name), title, name === "quarantine" && waiting));
  const focusTitle = () => main.querySelector("h1").focus();

  fill(document.body, h("div.shell",
    h("button.button.skip", { type: "button", onclick: focusTitle }, "Skip to content"),
    h("aside",
      brand(),
      h("nav", { "aria-label": "Main" }, links),
      h("footer", connection, themeButton(), h("button.item", { type: "button", onclick: () => end() }, icon("leave"), h("span", "Sign out")))),
    main));

  watchStatus(signal);
  onStatus(signal, () => {
    const entries = (status.streams ?? []).reduce((sum, stream) => sum + unresolved(stream.quarantine), 0);
    fill(waiting, entries > 0 && compact(entries));
    const [tone, text] = status.error ? ["bad", "No status"] : status.streams ? ["good", "Connected"] : ["busy", "Connecting"];
    fill(connection, text).dataset.tone = tone;
  });

  let visit;
  return () => {
    visit?.abort();
    visit = new AbortController();
    const at = route();
    const page = PAGES.find(({ name }) => name === at.name) ?? MISSING;
    const focused = document.activeElement.id;
    links.forEach((link, i) => link.setAttribute("aria-current", PAGES[i] === page ? "page" : "false"));
    document.title = `${page.title} · Tidemark`;
    fill(main, page.draw({ ...at, signal: AbortSignal.any([signal, visit.signal]) }));
    scrollTo(0, 0);
    (document.getElementById(focused) ?? main.querySelector("[autofocus]") ?? main.querySelector("h1")).focus();
  };
}
