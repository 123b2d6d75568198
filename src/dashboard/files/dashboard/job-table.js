import { h } from "../shared/dom.js";
import { damagedBadge, urlOf } from "./damage.js";
import { lastOutcome, plural, relativeTime, shortTime } from "./format.js";
import { holdInBrief, stateBadge } from "./job-summary.js";
import { linkTo } from "./route.js";
import { clipped, table, tagLinks } from "./widgets.js";

/** @param {Api.Job[]} jobs */
export function jobTable(jobs) {
  return table(jobs, [
    {
      name: "Job",
      kind: "subject",
      cell: (job) => [
        h("a", { class: "clip row-link", href: linkTo("jobs", job.id) }, job.key ?? job.id),
        urlOf(job, "muted"),
      ],
    },
    {
      name: "State",
      kind: "narrow",
      cell: (job) => [
        h("span", "tags", stateBadge(job), job.damaged && damagedBadge()),
        job.held_by && h("span", "muted", holdInBrief(job.held_by)),
      ],
    },
    { name: "When", kind: "time", cell: when },
    {
      name: "Last outcome",
      kind: "wide",
      cell: (job) =>
        lastOutcome(job) && [
          clipped(lastOutcome(job)),
          job.attempts > 0 && h("span", "muted", plural(job.attempts, "attempt")),
        ],
    },
    { name: "Tags", kind: "tag-list", cell: ({ tags }) => tagLinks(tags) },
  ]);
}

/** @param {Api.Job} job */
function when({ finished_at, next_attempt_at, run_at }) {
  const at = finished_at ?? next_attempt_at ?? run_at;
  return [
    h("div", {}, finished_at ? "Ended " : "Due ", relativeTime(at)),
    h("span", "muted", shortTime(at)),
  ];
}
