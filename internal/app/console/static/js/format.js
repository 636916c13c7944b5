// Spells numbers, spans of time and names for people.

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const number = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** Gives seconds in their two largest units, such as "3 h 20 min". */
export function duration(seconds) {
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const s = Math.round(seconds);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "min"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n > 0);
  return parts.slice(first, first + 2).filter(([n]) => n > 0).flat().join(" ");
}

export const age = (time) => duration(Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000)));

export const utc = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** Turns "catching-up" or "passed_over" into words. */
export const words = (name) => name[0].toUpperCase() + name.slice(1).toLowerCase().replace(/(?<!^re)[-_]/g, " ");
