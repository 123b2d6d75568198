// What can be done to a destination or a group.

import { action } from "./actions.js";
import { onlyOnce, send } from "./api.js";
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
import { createButton, deleteButton, editButton } from "./named.js";
import {
  deliveryFields,
  methodField,
  pathField,
  payloadFields,
  requestBody,
} from "./request-form.js";
import { linkTo } from "./route.js";

/** @type {import("./named.js").Kind} */
const DESTINATION = {
  noun: "destination",
  example: "shop",
  fields: () => [
    choice("Kind", { "A receiver": receiverFields(), "A group": membersField() }, "above"),
  ],
  body(values, stored, beware) {
    // The choice of how to send an OAuth secret is never empty, and means nothing alone.
    if (Object.keys(values.oauth2 ?? {}).join() === "client_auth") values.oauth2 = null;
    const credentials = {
      "its own signing secret": stored.signing_secret && !values.signing_secret,
      "its OAuth secret": stored.oauth2 && !values.oauth2,
      "its client certificate": stored.client_certificate && !values.client_certificate,
      "the user and password in its URL":
        URL.parse(stored.url)?.username && !URL.parse(values.url)?.username,
    };
    const lost = Object.entries(credentials).flatMap(([name, isLost]) => (isLost ? [name] : []));
    if (lost.length > 0) beware(`The destination would lose ${lost.join(" and ")} for good.`);
    return values;
  },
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
 * @param {string} to
 * @param {boolean} isGroup
 */
function askToTest(to, isGroup) {
  const once = onlyOnce();
  ask({
    title: `Send a test to ${to}`,
    intro: `${isGroup ? "Each member" : "The receiver"} gets a real, signed request now. It is a job with one attempt and the tag “test”.`,
    fields: [row(methodField(), pathField()), payloadFields()],
    values: { json: '{"test": true}' },
    confirm: "Send",
    async submit(values) {
      const test = { ...values, to, tags: ["test"], retry: { max_attempts: 1 } };
      const { id } = await send("POST", "v1/jobs", requestBody(test), once);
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
  const pem = { rows: 3, placeholder: "-----BEGIN …" };
  return [
    field(
      "URL",
      urlInput("url", { required: true, placeholder: "https://shop.example/hooks" }),
      "A job's path is added to it.",
    ),
    checkbox("signing_secret", "Sign with a secret of its own"),
    folded("Defaults for its jobs", deliveryFields()),
    folded(
      "OAuth 2.0",
      field("Token URL", urlInput("oauth2/token_url")),
      row(
        field("Client id", input("oauth2/client_id")),
        field("Client secret", input("oauth2/client_secret")),
      ),
      row(field("Scope", input("oauth2/scope")), field("Audience", input("oauth2/audience"))),
      field(
        "Send the secret",
        select("oauth2/client_auth", [
          ["basic", "In a Basic header"],
          ["post", "In the form"],
        ]),
      ),
    ),
    folded(
      "TLS",
      field("Client certificate", textarea("client_certificate/certificate", pem)),
      field("Its private key", textarea("client_certificate/key", pem)),
      field(
        "Trusted root",
        textarea("ca", pem),
        "A private root, or the receiver's self-signed certificate.",
      ),
    ),
  ];
}
