import { h } from "../../shared/dom.js";
import { icon } from "../../shared/icons.js";
import { firstFound } from "../api.js";
import { bulkButton } from "../bulk.js";
import { field, input, urlInput } from "../fields.js";
import { LIST_FILTERS, STATES, inWords, valueInWords } from "../filters.js";
import { capitalised } from "../format.js";
import { newJobButton } from "../job-actions.js";
import { jobTable } from "../job-table.js";
import { live } from "../live.js";
import { pageQuery, paged } from "../paging.js";
import { href, linkTo } from "../route.js";
import { fillIn, trimLines, valuesOf } from "../values.js";
import { emptyState, pageHeader, tabs } from "../widgets.js";

const JOB_ID = /^job_[0-9a-z]{13}$/;
const WITH_CONTROLS = ["state", "key", "tag", "origin"];

/** @type {[import("../bulk.js").Operation, string[]][]} The states in which each changes a job. */
const OPERATIONS = [
  ["update", ["scheduled", "retrying", "dead"]],
  ["replay", ["retrying", "dead"]],
  ["cancel", ["scheduled", "running", "retrying"]],
  ["purge", STATES],
];

/** @typedef {import("../filters.js").Filters} Filters */

/** @param {URLSearchParams} query */
export function jobsPage(query) {
  const filters = Object.fromEntries(
    [...query].filter(([name, value]) => Object.hasOwn(LIST_FILTERS, name) && value),
  );
  /** @returns {Promise<Api.List<Api.Job>>} */
  const load = () => firstFound("v1/jobs", { ...filters, ...pageQuery(query) });
  return [
    pageHeader("Jobs", "Newest first.", newJobButton()),
    searchForm(filters),
    h("div", "filters", stateTabs(filters), otherFilters(filters)),
    live(load, (list) => [
      list.items.length > 0 && bulkBar(filters),
      ...paged(list, jobTable, () => noJobs(filters)),
    ]),
  ];
}

/** @param {Filters} filters */
function searchForm(filters) {
  /** @param {SubmitEvent} event */
  function search(event) {
    event.preventDefault();
    trimLines(form);
    const values = valuesOf(form);
    location.hash = JOB_ID.test(values.key)
      ? linkTo("jobs", values.key)
      : href("jobs", { ...filters, ...values });
  }
  const form = h(
    "form",
    { class: "search", role: "search", onsubmit: search },
    field("Key or job id", input("key", { placeholder: "order-42" })),
    field("Tag", input("tag", { placeholder: "checkout" })),
    field("Origin", urlInput("origin", { placeholder: "https://shop.example" })),
    h("button", "button", icon("search"), "Search"),
  );
  fillIn(form, filters);
  return form;
}

/** @param {Filters} filters */
function stateTabs(filters) {
  const choices = ["", ...STATES].map((state) => ({
    name: capitalised(state || "all"),
    target: href("jobs", { ...filters, state }),
    isCurrent: state === (filters.state ?? ""),
  }));
  return tabs("State", choices);
}

/**
 * Links from other pages filter by what the form has no field for.
 * @param {Filters} filters
 */
function otherFilters(filters) {
  return Object.entries(filters)
    .filter(([name]) => !WITH_CONTROLS.includes(name))
    .map(([name, value]) => {
      const attributes = {
        class: "button small",
        href: href("jobs", { ...filters, [name]: null }),
        title: "Remove this filter",
      };
      const text = `${capitalised(LIST_FILTERS[name])}: ${valueInWords(name, value)}`;
      return h("a", attributes, h("span", "clip", text), "×");
    });
}

/**
 * It takes a filter, so that no slip reaches every job of the tenant.
 * @param {Filters} filters
 */
function bulkBar(filters) {
  if (Object.keys(filters).length === 0) return null;
  const buttons = OPERATIONS.filter(
    ([, states]) => !filters.state || states.includes(filters.state),
  ).map(([operation]) => bulkButton(operation, filters, { suffix: " all" }));
  return h("div", "actions", h("span", "muted", "The jobs that match, on every page:"), buttons);
}

/** @param {Filters} filters */
function noJobs(filters) {
  if (Object.keys(filters).length === 0) {
    const advice = [
      "Create one here, or with ",
      h("a", { href: "docs#create_job" }, "one call to the API"),
      ".",
    ];
    return emptyState("list", "No jobs yet", advice);
  }
  const { state, ...others } = filters;
  const isSearch = Object.keys(others).length > 0;
  const advice = `No job has ${inWords(filters)}.${isSearch ? " Each must match in full." : ""}`;
  const ways = h(
    "div",
    "actions",
    state &&
      isSearch &&
      h("a", { class: "button", href: href("jobs", others) }, "Search every state"),
    h("a", { class: "button", href: href("jobs") }, "Clear filters"),
  );
  return emptyState("search", state ? `No ${state} job matches` : "No job matches", advice, ways);
}
