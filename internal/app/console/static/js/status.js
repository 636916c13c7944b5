// Polls /status for as long as the session lasts, and keeps each stream's recent past for the plots.

import { get } from "./api.js";

const INTERVAL = 1000; // ms between an answer and the next question
const SMOOTHING = 12_000; // ms; commits come a ledger at a time, so a rate spans several
export const MEMORY = 300_000; // ms

/** The last answer, when it came, and the error of the last attempt. It fires "change". */
export const status = Object.assign(new EventTarget(), { streams: undefined, at: 0, error: undefined });

const pasts = new Map();

/** Returns a stream's samples, oldest first: {at, lag in seconds, rate of applied events a second}. */
export const samples = (stream) => pasts.get(stream.name) ?? [];

export const unresolved = ({ pending = 0, evicted = 0, exhausted = 0 }) => pending + evicted + exhausted;

function record(stream, at) {
  let past = samples(stream).filter((sample) => at - sample.at <= MEMORY);
  if (past.at(-1)?.applied > stream.applied) past = []; // it was reset
  const base = past.find((sample) => at - sample.at <= SMOOTHING) ?? past.at(-1);
  const rate = base && ((stream.applied - base.applied) * 1000) / (at - base.at);
  const lag = stream.ledgerClosedAt && stream.lagSeconds;
  pasts.set(stream.name, [...past, { at, applied: stream.applied, lag, rate }]);
}

/** Polls until the signal aborts. */
export async function watchStatus(signal) {
  pasts.clear();
  Object.assign(status, { streams: undefined, error: undefined });
  while (!signal.aborted) {
    const { streams, error } = await get("status").catch((error) => ({ error }));
    if (signal.aborted) return;
    status.error = error;
    if (streams) {
      Object.assign(status, { streams, at: Date.now() });
      streams.forEach((stream) => record(stream, status.at));
    }
    status.dispatchEvent(new Event("change"));
    await new Promise((resume) => setTimeout(resume, INTERVAL));
  }
}

/** Calls draw now, and after each poll until the signal aborts. */
export function onStatus(signal, draw) {
  status.addEventListener("change", draw, { signal });
  draw();
}
