// The fields that say what to send and how, which jobs, schedules and destinations share.

import { rawMember } from "../shared/json.js";
import { invalid } from "./api.js";
import {
  checkbox,
  choice,
  field,
  folded,
  input,
  numberInput,
  row,
  select,
  textarea,
  urlInput,
} from "./fields.js";

/** @typedef {import("./values.js").Values} Values */

const METHODS = ["POST", "PUT", "PATCH", "DELETE", "GET", "HEAD", "OPTIONS"];

export function targetFields() {
  const url = urlInput("url", {
    required: true,
    autofocus: true,
    placeholder: "https://shop.example/hooks/expired",
  });
  return choice("Send to", {
    "A URL": field("URL", url),
    "A destination": [
      field("Destination", input("to", { required: true, placeholder: "shop" })),
      pathField(),
    ],
  });
}

export function pathField() {
  return field("Path", input("path", { placeholder: "/expired" }));
}

export function methodField() {
  return field(
    "Method",
    select(
      "method",
      METHODS.map((name) => [name, name]),
    ),
  );
}

export function payloadFields() {
  const exact = "Sent exactly as typed.";
  return choice("Payload", {
    JSON: field("JSON payload", textarea("json", { placeholder: '{"order": 42}' }), exact),
    Text: field("Text payload", textarea("body"), exact),
    Binary: field("Payload in base64", textarea("body_base64")),
  });
}

/** @param {string} [hint] */
export function headersField(hint = "One to a line.") {
  const attributes = { rows: 2, "data-kind": "headers", placeholder: "Authorization: Bearer …" };
  return field("Headers", textarea("headers", attributes), hint);
}

/** What a destination can also give, as defaults for its jobs. */
export function deliveryFields() {
  return [
    headersField(),
    row(field("Flow", input("flow")), field("Timeout", input("timeout", { placeholder: "15s" }))),
    row(
      field("Max attempts", numberInput("retry/max_attempts", { min: 1, placeholder: "32" })),
      field("First wait", input("retry/initial_delay", { placeholder: "5s" })),
    ),
    row(
      field("Growth of waits", numberInput("retry/multiplier", { step: "any", placeholder: "3" })),
      field("Longest wait", input("retry/max_delay", { placeholder: "1h" })),
    ),
    row(
      field("On success, tell", urlInput("on_success")),
      field("On failure, tell", urlInput("on_failure")),
    ),
    checkbox("jwt", "Add a JWT to each delivery"),
  ];
}

export function optionalFields() {
  return folded(
    "More options",
    row(
      methodField(),
      field("Tags", input("tags", { "data-kind": "commas" }), "With commas between them."),
    ),
    deliveryFields(),
    row(
      field("Flow key", input("flow_key"), "For a flow's order and limits by key."),
      field("Report within", input("ack_within"), "Lets the receiver answer 202 first."),
    ),
    row(
      field("Max lateness", input("max_lateness")),
      field("Grace after an outage", input("outage_grace")),
    ),
  );
}

/**
 * A stored request as a form's values. What it has from its destination is left out, so that it
 * goes on following the destination.
 * @param {string} text
 * @returns {Values}
 */
export function requestValues(text) {
  const { inherited = [], ...values } = JSON.parse(text);
  for (const field of inherited) {
    const [name, part] = field.split(".");
    if (part) delete values[name][part];
    else delete values[name];
  }
  return { ...values, json: rawMember(text, "json") };
}

/**
 * The request's body. The payload is spliced in as text, so that it keeps its very bytes.
 * @param {Values} values
 * @param {Values} stored
 */
export function requestBody({ json, jwt, ...plain }, stored = {}) {
  // A box that was never ticked must not overrule a destination.
  const own = { ...plain, jwt: jwt || ("jwt" in stored ? jwt : null) };
  const fields = JSON.stringify(own, (_, value) => value ?? undefined);
  if (!json) return fields;
  try {
    JSON.parse(json);
  } catch (error) {
    throw invalid("json", `is not JSON: ${error instanceof Error ? error.message : error}`);
  }
  return `${fields.slice(0, -1)},"json":${json}}`;
}
