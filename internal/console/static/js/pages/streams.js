import { h, patch } from "../dom.js";
import { age, compact, count, duration, ledgerOf, number, utc } from "../format.js";
import { plot } from "../plot.js";
import { href } from "../router.js";
import { onStatus, samples, status, unresolved } from "../status.js";
import { badge, code, empty, entryLink, facts, failure, heading, notice, skeleton } from "../widgets.js";

const LIMITS = { "rate limit": "Horizon's rate limit", postgres: "Postgres", horizon: "Horizon's speed" };
const LAG_STEPS = [4, 10, 20, 60, 120, 600, 1200, 3600, 7200, 21_600, 43_200, 86_400, ...[2, 10, 30, 100, 400].map((days) => days * 86_400)];

function progress({ fromLedger = 0, reachedLedger, targetLedger = 0, secondsLeft, limitedBy }) {
  const left = secondsLeft > 0 ? `About ${duration(secondsLeft)} left` : secondsLeft < 0 ? "Not gaining on the network" : "Measuring the pace";
  const value = Math.max(0, (reachedLedger ?? fromLedger) - fromLedger);
  return notice("busy", "Catching up",
    h("p", `${left}${limitedBy ? `, limited by ${LIMITS[limitedBy] ?? limitedBy}` : ""}.`),
    h("progress", { value, max: Math.max(1, targetLedger - fromLedger), "aria-label": "Ledgers read" }));
}

function holds(stream) {
  return notice("warn", `${count(stream.held, "event")} held`, stream.holds.map((hold) =>
    h("p", `${number(hold.held)} behind entry `, entryLink(hold.blockedBy), ", ", code(hold.reason), hold.key && [", with the key ", code(hold.key)])));
}

function gaps(stream) {
  return notice("warn", count(stream.gaps.length, "gap"),
    stream.gaps.map((gap) =>
      h("p", `From ledger ${ledgerOf(gap.after)} to ${ledgerOf(gap.through)}, accepted ${utc(gap.acceptedAt)}: `, h("bdi", gap.reason))),
    h("p", code("tidemark backfill"), " fills a gap from a Horizon that has its history."));
}

function notices(stream) {
  const unled = stream.state === "stopped" && "No process leads this stream.";
  return [
    (stream.problem ?? unled) && notice(stream.state === "halted" || unled ? "bad" : "warn", "Problem", h("p.sentence", stream.problem ?? unled)),
    stream.state === "catching-up" && progress(stream),
    stream.held > 0 && holds(stream),
    stream.gaps.length > 0 && gaps(stream),
    stream.rebuildsDue.map((name) => notice("warn", "Rebuild due", code(name), " got events out of order. See ", code("tidemark rebuild"), ".")),
    stream.readers.map(({ name, problem }) => problem && notice("warn", "Webhook failing", code(name), `: ${problem}`)),
  ];
}

function plots(stream) {
  const onChain = stream.kind === "horizon";
  const lag = { key: "lag", title: "Lag", spell: duration, steps: LAG_STEPS, note: `${count(stream.lagLedgers, "ledger")} behind` };
  const rate = { key: "rate", title: "Throughput", spell: (n) => `${compact(n)}/s`, note: "events applied" };
  return h("div.plots", onChain && plot(samples(stream), lag), plot(samples(stream), rate));
}

function totals(stream) {
  const waiting = unresolved(stream.quarantine);
  const { conflict, stale, invalid, duplicate, passedOver } = stream.outcomes;
  const linked = (page, n) => (n > 0 ? h("a", { href: href(page, { stream: stream.name }) }, number(n)) : "0");
  const total = (label, value, note) => h("div", h("dt", label), h("dd", h("strong", value), h("p.muted.small", note)));
  return h("dl.facts.totals",
    stream.kind === "horizon" && total("Ledger", String(stream.ledger), stream.tipLedger && `newest is ${stream.tipLedger}`),
    total("Applied", number(stream.applied), stream.pruned > 0 ? `${number(stream.pruned)} pruned` : "in all"),
    total("In quarantine", linked("quarantine", waiting), stream.oldestUnresolved ? `oldest for ${age(stream.oldestUnresolved)}` : "none waiting"),
    total("Rejected", linked("rejections", conflict + stale + invalid), "in this run"),
    total("Duplicates", number(duplicate), "in this run"),
    stream.kind === "horizon" && total("Passed over", number(passedOver), "in this run"));
}

function streamCard(stream) {
  return h("article.card.stream",
    h("header", h("h2", stream.name), badge(stream.state), h("span.muted.small.aside", stream.network)),
    h("div.stack.notices", notices(stream)),
    plots(stream),
    totals(stream),
    facts({
      Cursor: stream.kind !== "pushed" && code(stream.cursor),
      Horizon: stream.endpoint && code(stream.endpoint),
      Leader: stream.leader && code(stream.leader),
      Projections: stream.projections.join(", "),
      "Webhook backlog": stream.readers.map(({ name, backlog }) => `${name}: ${number(backlog)}`).join(", "),
    }));
}

function board() {
  const { streams, error, at } = status;
  return h("div.stack", { "data-stale": Boolean(error) },
    h("div.notices", error && failure("No status", error, h("p", streams ? `Still trying. This is how it stood at ${utc(at)}.` : "Still trying."))),
    !streams && !error && skeleton(),
    streams?.length === 0 && empty("No streams yet", ["A stream appears here once ", code("tidemark run"), " has started it."]),
    streams?.map(streamCard));
}

export function streamsPage({ signal }) {
  const shown = board();
  onStatus(signal, () => patch(shown, board()));
  return [heading("Streams", "How far each stream has read, and what stands in its way."), shown];
}
