// Line icons on a grid of 20.

import { svg } from "./dom.js";

const PATHS = {
  streams: "M2 10h3.5l2.5-6 4 12 2.5-6H18",
  find: "M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3zM13.5 13.5 17 17",
  quarantine: "M3 4h14v4H3zM4.5 8v8h11V8M8 11h4",
  rejections: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM5 5l10 10",
  audit: "M5 3h10v14H5zM8 7h4M8 10h4M8 13h2",
  theme: "M10 3a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM10 3v14M10 8.5l4-4M10 12.5 16 6.5M10 16.5l7-7",
  leave: "M8 4H4v12h4M8 10h9M14 7l3 3-3 3",
};

export const icon = (name) => svg("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
