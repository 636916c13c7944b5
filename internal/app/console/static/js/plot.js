// Draws one measure of a stream's samples over time.

import { h, svg } from "./dom.js";
import { duration } from "./format.js";
import { MEMORY } from "./status.js";

const SHORTEST = 60_000; // ms that the axis spans at first
const SILENCE = 10_000; // ms without a sample that break the line

/** Returns the least of the steps that holds the peak, or else a round number that does. */
function ceiling(peak, steps) {
  const power = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return [...steps, ...[1, 2, 4, 6, 8, 10].map((n) => n * power)].find((top) => top >= peak);
}

function unbrokenRuns(points) {
  const runs = [];
  points.forEach((point, i) => (point.at - points[i - 1]?.at <= SILENCE ? runs.at(-1).push(point) : runs.push([point])));
  return runs;
}

/** Plots samples[].key. Spell gives a value with its unit, and steps are the preferred tops of the axis. */
export function plot(samples, { key, title, spell, note, steps = [] }) {
  const points = samples.filter((sample) => sample[key] !== undefined);
  const last = points.at(-1);
  const peak = Math.max(0, ...points.map((point) => point[key]));
  const top = ceiling(peak, steps);
  const span = Math.min(MEMORY, Math.max(SHORTEST, last ? Math.ceil((last.at - points[0].at) / SHORTEST) * SHORTEST : 0));
  const x = (point) => (100 - ((last.at - point.at) / span) * 100).toFixed(2);
  const y = (point) => (100 - (point[key] / top) * 100).toFixed(2);

  const shapes = unbrokenRuns(points).map((run) => {
    const line = `M${run.map((point) => `${x(point)},${y(point)}`).join("L")}`;
    return [svg("path.area", { d: `${line}V100H${x(run[0])}Z` }), svg("path.line", { d: line })];
  });
  const label = `${title} over the last ${duration(span / 1000)}, at most ${spell(peak)}`;
  return h("figure.plot", { "data-measure": key },
    h("figcaption", h("span.label", title), h("strong", last ? spell(last[key]) : "–"), h("span.muted", note)),
    h("div.scale", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", spell(value)))),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("path.grid", { d: "M0,0H100M0,50H100M0,100H100" }),
      shapes,
      last && svg("path.dot", { d: `M100,${y(last)}h0` })),
    h("div.axis", { "aria-hidden": "true" }, h("span", `${duration(span / 1000)} ago`), h("span", "now")));
}
