// What can be done to a flow.

import { action } from "./actions.js";
import { read, send } from "./api.js";
import { ask } from "./dialog.js";
import {
  checkbox,
  choice,
  field,
  folded,
  input,
  numberInput,
  row,
  select,
  urlInput,
} from "./fields.js";
import { plural } from "./format.js";
import { addressOf, createButton, deleteButton, editButton } from "./named.js";

/** @type {import("./named.js").Kind} */
const FLOW = { noun: "flow", example: "mailer", fields };
const LIMIT = { placeholder: "No limit" };
const RATE = { ...LIMIT, step: "any" };

export function newFlowButton() {
  return createButton(FLOW);
}

/**
 * @param {Api.Flow} flow
 * @param {string} size
 */
export function flowActions({ name, paused, backlog }, size = "") {
  const released =
    backlog > 0 ? ` Its backlog of ${plural(backlog, "job")} would start at once.` : "";
  return [
    action(paused ? "Resume" : "Pause", () => setPaused(name, !paused), {
      style: size,
      id: `pause ${name}`,
    }),
    editButton(FLOW, name, size),
    deleteButton(FLOW, name, size, `The limits of ${name} end, and so does its pause.${released}`),
  ];
}

/**
 * @param {string} name
 * @param {boolean} paused
 */
async function setPaused(name, paused) {
  const address = addressOf(FLOW, name);
  const { text, unchanged } = await read(address);
  /** @type {Api.Flow} */
  const flow = JSON.parse(text);
  const put = (changes = {}) =>
    send("PUT", address, { ...flow, ...changes, paused }, unchanged).then(() =>
      paused ? "Flow paused" : "Flow resumed",
    );
  if (paused || flow.backlog === 0) return put();
  return ask({
    title: `Resume ${name}?`,
    intro: `It has a backlog of ${plural(flow.backlog, "job")}. With no limit, all of it starts at once.`,
    fields: field(
      "Attempts a second",
      numberInput("rate_per_second", RATE),
      "This stays the flow's rate until you edit it.",
    ),
    values: flow,
    confirm: "Resume",
    submit: ({ rate_per_second }) => put({ rate_per_second, burst: rate_per_second && flow.burst }),
  });
}

/** @param {boolean} isNew */
function fields(isNew) {
  return [
    row(
      field("Attempts a second", numberInput("rate_per_second", RATE)),
      field("Attempts at a time", numberInput("concurrency", LIMIT)),
    ),
    field(
      "Burst",
      numberInput("burst", { placeholder: "1" }),
      "Starts that it may save up while idle.",
    ),
    field(
      "Origin",
      urlInput("origin", { placeholder: "https://shop.example" }),
      "Optional. The flow then also governs this origin's jobs that name no flow.",
    ),
    choice("Breaker", {
      None: null,
      "After failures": [
        field("Failures in a row", numberInput("breaker/failures", { required: true, value: 20 })),
        field("Probe every", input("breaker/probe_every", { placeholder: "30s" })),
      ],
    }),
    folded(
      "Limits and order by key",
      row(
        field("A second, by key", numberInput("per_key/rate_per_second", RATE)),
        field("At a time, by key", numberInput("per_key/concurrency", LIMIT)),
      ),
      field("Burst, by key", numberInput("per_key/burst", { placeholder: "1" })),
      checkbox("ordered", "Run the jobs of one key in order"),
      field(
        "When a job dies",
        select("on_dead", [
          ["skip", "Go on with the next"],
          ["block", "Block its key until it is replayed or purged"],
        ]),
      ),
    ),
    isNew && checkbox("paused", "Start paused"),
  ];
}
