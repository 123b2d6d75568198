// What can be done to a destination or a group.

import { h } from "../shared/dom.js";
import { action } from "./actions.js";
import { firstFound, send } from "./api.js";
import { ask } from "./dialog.js";
import {
  checkbox,
  choice,
  field,
  folded,
  input,
  row,
  select,
  textarea,
  urlInput,
} from "./fields.js";
import { addressOf, createButton, deleteButton, editButton } from "./named.js";
import {
  deliveryFields,
  methodField,
  pathField,
  payloadFields,
  requestBody,
} from "./request-form.js";
import { linkTo } from "./route.js";

const PEM = { rows: 3, placeholder: "-----BEGIN …" };
const REQUIRED = { required: true };
const CREDENTIAL_FIELDS = [
  "url",
  "on_success",
  "on_failure",
  "headers",
  "oauth2",
  "aws_sigv4",
  "google_id_token",
  "client_certificate",
];

/** @type {import("./named.js").Kind} */
const DESTINATION = {
  noun: "destination",
  example: "shop",
  fields: () => [
    choice("Kind", { "A receiver": receiverFields(), "A group": membersField() }, "above"),
  ],
  body: (values) => ({
    ...values,
    pull: !values.url && !values.members,
    // Left out, the secret would be kept.
    signing_secret: values.signing_secret ?? false,
    // The dialog has warned of each one that would be lost.
    drop_credentials: CREDENTIAL_FIELDS,
  }),
  danger: released,
};

export function newDestinationButton() {
  return createButton(DESTINATION);
}

/**
 * @param {Api.Destination} destination
 * @param {string} size
 */
export function destinationActions({ name, members }, size = "") {
  return [
    action("Send a test", () => askToTest(name, members !== null), {
      style: size,
      id: `test ${name}`,
    }),
    editButton(DESTINATION, name, size),
    deleteButton(
      DESTINATION,
      name,
      size,
      `${name} is erased with its credentials. This cannot be undone.`,
    ),
  ];
}

/**
 * A destination's jobs follow it out of the flow that holds them.
 * @param {Api.Destination} stored
 * @param {Api.Destination} edited
 */
async function released(stored, edited) {
  /** @param {Api.Destination} destination */
  const governor = ({ flow, url }) => flow ?? URL.parse(url ?? "")?.origin;
  if (governor(stored) === governor(edited)) return null;
  const due = { to: stored.name, run_at_to: new Date().toISOString() };
  const pages = ["scheduled", "retrying"].map((state) => firstFound("v1/jobs", { ...due, state }));
  /** @type {Api.Job[]} */
  const jobs = (await Promise.all(pages)).flatMap(({ items }) => items);
  const isHeld = jobs.some(({ held_by }) => held_by && held_by !== "pull");
  return isHeld ? "A flow holds back jobs to it now, and they could all start at once." : null;
}

/**
 * @param {string} to
 * @param {boolean} isGroup
 */
function askToTest(to, isGroup) {
  ask({
    title: `Send a test to ${to}`,
    intro: `${isGroup ? "Each member" : "The receiver"} gets a real, signed request now. It has one attempt, goes past any flow, and raises no alert or notice.`,
    fields: [row(methodField(), pathField()), payloadFields()],
    values: { json: '{"test": true}' },
    confirm: "Send",
    async submit(values) {
      const { id } = await send("POST", `${addressOf(DESTINATION, to)}/test`, requestBody(values));
      location.hash = linkTo("jobs", id);
    },
  });
}

function membersField() {
  return field(
    "Members",
    textarea("members", { required: true, "data-kind": "lines" }),
    "Names of other destinations, one to a line. Each gets its own copy of a job.",
  );
}

function receiverFields() {
  return [
    choice(
      "Delivery",
      { "duehook calls it": urlFields(), "It pulls its jobs": pullFields() },
      "above",
    ),
    checkbox("signing_secret", "Sign with a secret of its own"),
    folded(
      "Defaults for its jobs",
      deliveryFields(),
      field("JWT audience", input("jwt_audience"), "For a gateway, in place of each job's URL."),
    ),
  ];
}

function pullFields() {
  return [
    // A stored `pull` fills it in, which makes this the choice.
    input("pull", { type: "checkbox", hidden: true }),
    h("p", "hint", "Due jobs wait until a caller fetches them, so it needs no open port."),
  ];
}

function urlFields() {
  return [
    field(
      "URL",
      urlInput("url", { required: true, placeholder: "https://shop.example/hooks" }),
      "A job's path is added to it.",
    ),
    choice(
      "Sign in with",
      { Nothing: [], "OAuth 2.0": oauthFields(), AWS: awsFields(), Google: googleFields() },
      "above",
    ),
    folded(
      "TLS",
      field("Client certificate", textarea("client_certificate/certificate", PEM)),
      field("Its private key", textarea("client_certificate/key", PEM)),
      field(
        "Trusted root",
        textarea("ca", PEM),
        "A private root, or the receiver's self-signed certificate.",
      ),
    ),
  ];
}

function oauthFields() {
  return [
    field("Token URL", urlInput("oauth2/token_url", REQUIRED)),
    row(
      field("Client id", input("oauth2/client_id", REQUIRED)),
      field("Client secret", input("oauth2/client_secret")),
    ),
    field(
      "Send the secret",
      select("oauth2/client_auth", [
        ["basic", "In a Basic header"],
        ["post", "In the form"],
      ]),
    ),
    field(
      "Private key",
      textarea("oauth2/private_key", PEM),
      "In place of the secret. With neither, the client certificate under TLS is the proof.",
    ),
    row(field("Key id", input("oauth2/key_id")), field("Scope", input("oauth2/scope"))),
    row(field("Audience", input("oauth2/audience")), field("Resource", input("oauth2/resource"))),
  ];
}

function awsFields() {
  return [
    row(
      field("Region", input("aws_sigv4/region", { ...REQUIRED, placeholder: "eu-west-1" })),
      field(
        "Service",
        input("aws_sigv4/service", { ...REQUIRED, placeholder: "lambda or execute-api" }),
      ),
    ),
    row(
      field("Access key id", input("aws_sigv4/access_key_id", REQUIRED)),
      field("Secret access key", input("aws_sigv4/secret_access_key", REQUIRED)),
    ),
    field("Session token", input("aws_sigv4/session_token"), "Only for temporary credentials."),
  ];
}

function googleFields() {
  return [
    field(
      "Service account key",
      textarea("google_id_token/service_account", REQUIRED),
      "The whole JSON file, as Google issues it.",
    ),
    field(
      "Token audience",
      input("google_id_token/audience"),
      "The URL's origin by default, as Cloud Run requires.",
    ),
  ];
}
