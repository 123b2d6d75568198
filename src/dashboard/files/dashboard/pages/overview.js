import { h } from "../../shared/dom.js";
import { get } from "../api.js";
import { barChart, legend, sum } from "../chart.js";
import { STATES } from "../filters.js";
import { capitalised, count, duration, lastOutcome, plural, timeOfDay } from "../format.js";
import { newJobButton } from "../job-actions.js";
import { live } from "../live.js";
import { href } from "../route.js";
import { card, clipped, pageHeader, tabs } from "../widgets.js";

const WINDOWS = new Map([
  ["15m", "15 minutes"],
  ["1h", "hour"],
  ["6h", "6 hours"],
  ["24h", "24 hours"],
]);
const CAUSES_SHOWN = 4;
const TICKS = 4;

/** @type {import("../chart.js").Series[]} */
const OUTCOMES = [
  { name: "Delivered", tone: "delivered" },
  { name: "Failed", tone: "retrying" },
  { name: "Died", tone: "dead" },
];

/** @param {URLSearchParams} query */
export function overviewPage(query) {
  const chosen = [...WINDOWS.keys()].find((name) => name === query.get("window")) ?? "1h";
  const period = WINDOWS.get(chosen) ?? "";
  const choices = [...WINDOWS.keys()].map((name) => ({
    name,
    target: href("", { window: name }),
    isCurrent: name === chosen,
  }));
  /** @returns {Promise<[Api.Stats, Api.List<Api.DeadGroup>]>} */
  const load = () => Promise.all([get("v1/stats", { window: chosen }), get("v1/stats/dead")]);
  return [
    pageHeader(
      "Overview",
      "What is due, and how deliveries have gone.",
      tabs("Period", choices),
      newJobButton(),
    ),
    live(load, ([stats, dead]) => [
      tiles(stats),
      h(
        "div",
        "pairs",
        dueAhead(stats, period),
        outcomes(stats, period),
        lateness(stats),
        causes(dead.items),
      ),
    ]),
  ];
}

/** @param {Api.Stats} stats */
function tiles({ counts }) {
  const links = STATES.map((state) =>
    h(
      "a",
      { class: "card tile", href: href("jobs", { state }) },
      h("span", `legend ${state}`, capitalised(state)),
      h("strong", {}, count(counts[state])),
    ),
  );
  return h("div", "tiles", links);
}

/**
 * @param {Api.Stats} stats
 * @param {string} period
 */
function dueAhead({ due, interval_seconds }, period) {
  const subtitle = `${plural(sum(due.map(({ count }) => count)), "job")} in the next ${period}`;
  const chart = barChart({
    label: "Jobs due, by time",
    series: [{ name: "Due", tone: "scheduled" }],
    columns: overTime(due, interval_seconds, ({ count }) => ({ values: [count] })),
    whenEmpty: "Nothing is due",
  });
  return card({ title: "Due ahead", subtitle }, chart);
}

/**
 * @param {Api.Stats} stats
 * @param {string} period
 */
function outcomes({ outcomes, interval_seconds }, period) {
  const attempts = sum(outcomes.map(({ delivered, failed }) => delivered + failed));
  const subtitle = `${plural(attempts, "attempt")} in the last ${period}`;
  // A death mostly ends a failed attempt, which must not stand in the bar twice.
  const columns = overTime(outcomes, interval_seconds, ({ delivered, failed, dead }) => ({
    values: [delivered, failed, dead],
    heights: [delivered, Math.max(failed - dead, 0), dead],
  }));
  const chart = barChart({
    label: "Outcomes, by time",
    series: OUTCOMES,
    columns,
    whenEmpty: "No attempts",
  });
  return card({ title: "Outcomes", subtitle, aside: legend(OUTCOMES) }, chart);
}

/**
 * @template {{ start: string }} Interval
 * @param {Interval[]} intervals
 * @param {number} seconds
 * @param {(interval: Interval) => { values: number[], heights?: number[] }} measure
 */
function overTime(intervals, seconds, measure) {
  const stride = Math.ceil(intervals.length / TICKS);
  return intervals.map((interval, at) => {
    const start = Date.parse(interval.start);
    const hasTick = at % stride === Math.floor(stride / 3);
    const title = `${timeOfDay(start)} to ${timeOfDay(start + seconds * 1000)}`;
    return { title, tick: hasTick ? timeOfDay(start) : undefined, ...measure(interval) };
  });
}

/** @param {Api.Stats} stats */
function lateness({ lateness: buckets }) {
  const ranges = buckets.map(({ up_to_ms }, at) =>
    up_to_ms === null
      ? `over ${duration(buckets[at - 1].up_to_ms ?? 0)}`
      : `within ${duration(up_to_ms)}`,
  );
  const counts = buckets.map(({ count }) => count);
  /** @param {number} share */
  const percentile = (share) =>
    ranges[counts.findIndex((_, at) => sum(counts.slice(0, at + 1)) >= share * sum(counts))];
  const subtitle =
    sum(counts) > 0
      ? `Median ${percentile(0.5)} of the due time, p99 ${percentile(0.99)}`
      : "How long after their due time attempts started";
  const columns = buckets.map(({ up_to_ms, count }, at) => ({
    title: capitalised(ranges[at]),
    tick: up_to_ms !== null && at % 2 === 1 ? duration(up_to_ms) : undefined,
    values: [count],
  }));
  const chart = barChart({
    label: "Attempts, by lateness",
    series: [{ name: "Attempts", tone: "running" }],
    columns,
    whenEmpty: "No attempts",
  });
  return card({ title: "Lateness", subtitle }, chart);
}

/** @param {Api.DeadGroup[]} groups */
function causes(groups) {
  const rows = groups.slice(0, CAUSES_SHOWN).map((group) => {
    const cause = h("span", {}, clipped(lastOutcome(group)), clipped(group.origin, "muted"));
    return h(
      "a",
      { href: href(`jobs/${group.ids[0]}`) },
      cause,
      h("strong", {}, count(group.count)),
    );
  });
  const review =
    rows.length > 0 && h("a", { class: "button small", href: href("dead") }, "Review and replay");
  const body =
    rows.length > 0 ? h("div", "causes", rows) : h("p", "all-clear muted", "No job has died");
  return card({ title: "Why jobs died", subtitle: "The most common causes", aside: review }, body);
}
