// The list of schedules, and the page of one.

import { h } from "../../shared/dom.js";
import { rawMember } from "../../shared/json.js";
import { get, path, read } from "../api.js";
import { SCHEDULE_ADVICE, damagedBadge, urlOf } from "../damage.js";
import {
  ZONE,
  absoluteTime,
  dateAndTime,
  lastOutcome,
  readable,
  relativeTime,
  zonedTime,
} from "../format.js";
import { stateBadge } from "../job-summary.js";
import { jobTable } from "../job-table.js";
import { live } from "../live.js";
import { pageQuery, paged } from "../paging.js";
import { deliveryCard, payloadCard, target } from "../request-view.js";
import { linkTo } from "../route.js";
import { CATCH_UPS, newScheduleButton, scheduleActions } from "../schedule-actions.js";
import {
  backLink,
  badge,
  card,
  emptyState,
  facts,
  link,
  pageHeader,
  tagLinks,
} from "../widgets.js";

/** Each takes a request of its own, for its last runs. */
const PER_PAGE = 12;
const RUNS_SHOWN = 5;

/** @typedef {Api.Schedule & { runs: Api.Job[] }} WithRuns The newest run is the first. */

/** @param {URLSearchParams} query */
export function schedulesPage(query) {
  async function load() {
    /** @type {Api.List<Api.Schedule>} */
    const list = await get("v1/schedules", pageQuery(query, PER_PAGE));
    return { ...list, items: await Promise.all(list.items.map(withRuns)) };
  }
  const none = () =>
    emptyState(
      "calendar",
      "No schedules yet",
      "A schedule sends a request by cron or at an interval.",
    );
  return [
    pageHeader("Schedules", "Each run is an ordinary job.", newScheduleButton()),
    live(load, (list) => paged(list, (items) => h("div", "pairs", items.map(scheduleCard)), none)),
  ];
}

/** @param {string} name */
export function schedulePage(name) {
  async function load() {
    const { text } = await read(path`v1/schedules/${name}`);
    return { schedule: await withRuns(JSON.parse(text)), json: rawMember(text, "json") };
  }
  const view = { isExact: false };
  return [
    backLink("schedules", "All schedules"),
    live(load, ({ schedule, json }) => [
      pageHeader(name, [status(schedule), target(schedule)], scheduleActions(schedule)),
      ...notices(schedule),
      !schedule.damaged &&
        h(
          "div",
          "job",
          h(
            "div",
            "stack",
            card({ title: "Timetable" }, facts(timetable(schedule))),
            payloadCard(schedule, json, view),
          ),
          h("div", "stack", details(schedule), deliveryCard(schedule)),
        ),
      schedule.runs.length > 0 && card({ title: "Last runs" }, jobTable(schedule.runs)),
    ]),
  ];
}

/**
 * @param {Api.Schedule} schedule
 * @returns {Promise<WithRuns>}
 */
async function withRuns(schedule) {
  const { items } = await get("v1/jobs", { schedule: schedule.name, limit: String(RUNS_SHOWN) });
  return { ...schedule, runs: items };
}

/** @param {WithRuns} schedule */
function scheduleCard(schedule) {
  const { name, damaged, runs } = schedule;
  const marks = runs.map((job) => {
    const title = `${dateAndTime(job.run_at)} ${lastOutcome(job)}`.trim();
    return h("a", { href: linkTo("jobs", job.id), title }, stateBadge(job));
  });
  const past = marks.length > 0 ? h("span", "tags", marks) : "None";
  return card(
    {
      title: name,
      target: linkTo("schedules", name),
      subtitle: urlOf(schedule),
      aside: status(schedule),
    },
    notices(schedule),
    !damaged &&
      facts([["Last runs", past], ...timetable(schedule), ["Tags", tagLinks(schedule.tags)]]),
    h("div", "card-footer actions", scheduleActions(schedule, "small")),
  );
}

/** @param {Api.Schedule} schedule */
function notices({ damaged, warnings = [] }) {
  return [
    ...warnings.map((warning) => h("p", "notice retrying", readable(warning))),
    damaged && h("p", "notice dead", SCHEDULE_ADVICE),
  ];
}

/** @param {WithRuns} schedule */
function status({ damaged, paused, next_runs, runs }) {
  if (damaged) return damagedBadge();
  if (paused) return badge("retrying", "Paused");
  if (next_runs.length === 0) return badge("cancelled", "Ended");
  const latest = runs.find(({ state }) => ["delivered", "retrying", "dead"].includes(state));
  if (latest?.state === "dead") return badge("dead", "Failing");
  return latest?.state === "retrying" ? badge("retrying") : badge("delivered", "Active");
}

/**
 * @param {Api.Schedule} schedule
 * @returns {[string, import("../../shared/dom.js").Content][]}
 */
function timetable({ description, cron, timezone, paused, next_runs }) {
  const zone = timezone ?? ZONE;
  const runs = next_runs.map((at) =>
    h("div", "spread next-run", zonedTime(at, zone), h("span", "muted", relativeTime(at))),
  );
  return [
    ["Runs", description],
    ["Cron", cron && h("code", {}, cron)],
    [
      paused ? "If resumed" : "Next runs",
      runs.length > 0 ? [...runs, h("span", "muted", `In ${zone}`)] : "None",
    ],
  ];
}

/** @param {Api.Schedule} schedule */
function details({ to, flow, flow_key, tags, starts_at, ends_at, catch_up }) {
  const list = facts([
    ["Destination", to && link("destinations", to)],
    ["Flow", flow && link("flows", flow)],
    ["Flow key", flow_key],
    ["Tags", tagLinks(tags)],
    ["Starts", starts_at && absoluteTime(starts_at)],
    ["Ends", ends_at && absoluteTime(ends_at)],
    ["Downtime", CATCH_UPS[catch_up]],
  ]);
  return card({ title: "Details" }, list);
}
