// The list of flows, and the page of one.

import { h } from "../../shared/dom.js";
import { get, ifRefused, path } from "../api.js";
import { flowActions, newFlowButton } from "../flow-actions.js";
import { bothTimes, count, lastOutcome, plural } from "../format.js";
import { purgeButton, replayButton } from "../job-actions.js";
import { live } from "../live.js";
import { pageQuery, paged } from "../paging.js";
import {
  backLink,
  badge,
  card,
  clipped,
  emptyState,
  facts,
  jobsLink,
  lines,
  link,
  pageHeader,
  table,
  verdict,
} from "../widgets.js";

/** Each takes a request of its own. */
const BLOCKERS_SHOWN = 10;
const MAX_BLOCKERS_NAMED = 100;

/** @param {URLSearchParams} query */
export function flowsPage(query) {
  /** @returns {Promise<Api.List<Api.Flow>>} */
  const load = () => get("v1/flows", pageQuery(query));
  const none = () =>
    emptyState(
      "sliders",
      "No flows yet",
      "A flow slows down or pauses the jobs that name it, or all jobs for one origin.",
    );
  return [
    pageHeader(
      "Flows",
      "Limits that hold across all nodes. Waiting uses no attempt.",
      newFlowButton(),
    ),
    live(load, (list) => paged(list, flowTable, none)),
  ];
}

/** @param {string} name */
export function flowPage(name) {
  async function load() {
    /** @type {Api.Flow} */
    const flow = await get(path`v1/flows/${name}`);
    const jobs = flow.blocked_by
      .slice(0, BLOCKERS_SHOWN)
      .map((id) => get(path`v1/jobs/${id}`).catch(ifRefused("not_found", null)));
    /** @type {Api.Job[]} */
    const blockers = (await Promise.all(jobs)).filter(Boolean);
    return { flow, blockers };
  }
  return [
    backLink("flows", "All flows"),
    live(load, ({ flow, blockers }) => [
      pageHeader(name, status(flow), flowActions(flow)),
      openBreaker(flow),
      blockers.length > 0 && blockedKeys(flow, blockers),
      h("div", "pairs", rules(flow), governed(flow)),
    ]),
  ];
}

/** @param {Api.Flow[]} flows */
function flowTable(flows) {
  return table(flows, [
    {
      name: "Flow",
      kind: "subject",
      cell: ({ name, origin }) => [
        link("flows", name, "clip"),
        clipped(origin ?? "Jobs that name it", "muted"),
      ],
    },
    { name: "State", kind: "medium", cell: status },
    {
      name: "Limits",
      kind: "medium",
      cell: (flow) =>
        lines([
          ...limits(flow),
          ...limits(flow.per_key, " by key"),
          flow.ordered && "In order by key",
        ]) || h("span", "muted", "None"),
    },
    { name: "Backlog", kind: "number", cell: ({ backlog }) => count(backlog) },
    { name: "In flight", kind: "number", cell: ({ in_flight }) => count(in_flight) },
    { name: "Actions", kind: "controls", cell: (flow) => flowActions(flow, "small") },
  ]);
}

/** @param {Api.Flow} flow */
function status(flow) {
  const troubles = [
    flow.paused && badge("retrying", "Paused"),
    flow.breaker_state?.open && badge("dead", "Breaker open"),
    flow.blocked_by.length > 0 && badge("dead", `${blockedCount(flow)} blocked`),
  ];
  return h("span", "tags", troubles.some(Boolean) ? troubles : badge("delivered", "Active"));
}

/** @param {Api.Flow} flow */
function blockedCount({ blocked_by: { length } }) {
  return length < MAX_BLOCKERS_NAMED ? plural(length, "key") : `${length}+ keys`;
}

/** @param {Api.Limits | null} given */
function limits(given, suffix = "") {
  const { rate_per_second, burst, concurrency } = given ?? {};
  return [
    rate_per_second ? `${rate_per_second} a second${suffix}` : null,
    burst ? `Bursts of ${count(burst)}${suffix}` : null,
    concurrency ? `${count(concurrency)} at a time${suffix}` : null,
  ];
}

/** @param {Api.Flow} flow */
function openBreaker({ breaker_state: state }) {
  if (!state?.open) return null;
  return verdict(
    "dead",
    "alert",
    `The breaker is open, after ${plural(state.failures, "failure")} in a row`,
    [
      "The jobs wait, and use no attempts. One at a time probes the receiver, and a success lets the rest go.",
      state.probe_at && h("span", {}, " The next may go at ", bothTimes(state.probe_at), "."),
    ],
  );
}

/**
 * @param {Api.Flow} flow
 * @param {Api.Job[]} blockers
 */
function blockedKeys(flow, blockers) {
  const rest =
    flow.blocked_by.length > BLOCKERS_SHOWN
      ? ` These are the oldest of ${blockedCount(flow)}.`
      : "";
  const subtitle = `A dead job holds back the later jobs of its key. Replay it or purge it to free the key.${rest}`;
  const list = table(blockers, [
    {
      name: "Flow key",
      kind: "subject",
      cell: ({ flow_key }) => jobsLink("flow_key", flow_key) ?? "Jobs with no key",
    },
    { name: "Dead job", cell: ({ id }) => link("jobs", id, "clip") },
    { name: "Cause", cell: (job) => clipped(lastOutcome(job)) },
    {
      name: "Actions",
      kind: "controls",
      cell: ({ id }) => [purgeButton(id, "small"), replayButton(id, "small")],
    },
  ]);
  return card({ title: "Blocked keys", subtitle }, list);
}

/** @param {Api.Flow} flow */
function rules(flow) {
  const { ordered, on_dead, breaker, breaker_state } = flow;
  const afterDeath =
    on_dead === "block" ? "A dead job blocks its key." : "A dead job is passed over.";
  const list = facts([
    ["In all", lines(limits(flow)) || "No limit"],
    ["For each key", lines(limits(flow.per_key)) || "No limit"],
    ["Order", ordered ? `One job of a key at a time. ${afterDeath}` : "None"],
    [
      "Breaker",
      breaker
        ? lines([
            `Opens after ${plural(breaker.failures, "failure")} in a row, and probes every ${breaker.probe_every}.`,
            breaker_state?.open === false &&
              `It is closed, at ${plural(breaker_state.failures, "failure")}.`,
          ])
        : "None",
    ],
  ]);
  return card({ title: "Limits" }, list);
}

/** @param {Api.Flow} flow */
function governed({ name, origin, backlog, in_flight }) {
  const list = facts([
    ["Backlog", count(backlog)],
    ["In flight", count(in_flight)],
    [
      "Governs",
      lines([
        jobsLink("flow", name, "The jobs that name it"),
        origin && [
          "Those ",
          jobsLink("origin", origin, `jobs for ${origin}`),
          " that name no flow. That list also has those that name another.",
        ],
      ]),
    ],
  ]);
  return card({ title: "Jobs" }, list);
}
