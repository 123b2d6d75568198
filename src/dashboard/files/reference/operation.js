import { codeBlock, copyButton, highlighted } from "../shared/code.js";
import { h } from "../shared/dom.js";
import { methodLabel, paragraphs, prose } from "./prose.js";
import { nameOf } from "./schemas.js";

/** @typedef {import("./schemas.js").Schemas} Schemas */

const PLACES = { path: "Path", query: "Query", header: "Headers" };

/**
 * @param {OpenApi.Entry} entry
 * @param {OpenApi.Document} api
 * @param {Schemas} schemas
 */
export function operationSection(entry, api, schemas) {
  const { operationId: id, summary, method, path, description } = entry;
  const route = h("p", "route", methodLabel(method), h("code", {}, path), credential(entry));
  return h(
    "article",
    { id },
    h("h3", {}, h("a", { href: `#${id}` }, summary)),
    h(
      "div",
      "explanation",
      route,
      paragraphs(description),
      parameters(entry, schemas),
      requestBody(entry, schemas),
      responses(entry, api, schemas),
    ),
    h("div", "examples", examples(entry, schemas)),
  );
}

/** @param {OpenApi.Entry} entry */
function credential({ security, isWebhook }) {
  const [scheme, scopes] = Object.entries(security?.[0] ?? {})[0] ?? [];
  const needs = scheme ? [scheme, ...(scopes ?? [])].join(": ") : "no credential";
  return h("span", "badge cancelled", isWebhook ? "sent by duehook" : needs);
}

/**
 * @param {OpenApi.Entry} entry
 * @param {Schemas} schemas
 */
function parameters({ parameters = [] }, schemas) {
  return Object.entries(PLACES).flatMap(([place, title]) => {
    const rows = parameters.filter((each) => each.in === place).map((each) => schemas.field(each));
    return rows.length > 0 ? [h("h4", {}, title), h("dl", "fields", rows)] : [];
  });
}

/**
 * @param {OpenApi.Entry} entry
 * @param {Schemas} schemas
 */
function requestBody({ requestBody: body }, schemas) {
  return (
    body && [
      h("h4", {}, "Body"),
      ...paragraphs(body.description),
      schemas.fields(media(body)?.schema ?? {}),
    ]
  );
}

/**
 * The errors that most operations share are folded away.
 * @param {OpenApi.Entry} entry
 * @param {OpenApi.Document} api
 * @param {Schemas} schemas
 */
function responses(entry, api, schemas) {
  /** @param {[string, OpenApi.Body]} response */
  function row([status, given]) {
    const response = given.$ref ? api.components.responses[nameOf(given.$ref)] : given;
    const schema = media(response)?.schema;
    const label = h("span", `badge ${status.startsWith("2") ? "delivered" : "dead"}`, status);
    return h(
      "div",
      {},
      h("dt", {}, label),
      h("dd", {}, prose(response.description), " ", schema && schemas.type(schema)),
    );
  }
  const all = Object.entries(entry.responses);
  const shared = all.filter(([, { $ref }]) => $ref);
  const summary = h("summary", {}, `Common errors: ${shared.map(([status]) => status).join(", ")}`);
  return [
    h("h4", {}, entry.isWebhook ? "Your answer" : "Answers"),
    h("dl", "responses", all.filter(([, { $ref }]) => !$ref).map(row)),
    shared.length > 0 && h("details", {}, summary, h("dl", "responses", shared.map(row))),
  ];
}

/**
 * @param {OpenApi.Entry} entry
 * @param {Schemas} schemas
 */
function examples(entry, schemas) {
  /** @param {OpenApi.Body | undefined} body One that may be left out is shown all the same. */
  function json(body) {
    const { schema, example } = media(body) ?? {};
    return schema && Object.keys(schema).length > 0
      ? JSON.stringify(example ?? schemas.example(schemas.resolved(schema)), null, 2)
      : undefined;
  }
  /** @type {(title: string, text: string | undefined) => HTMLElement | undefined} */
  const figure = (title, text) =>
    text ? h("figure", {}, h("figcaption", {}, title), codeBlock(highlighted(text))) : undefined;
  if (entry.isWebhook) return figure("Body", json(entry.requestBody));

  const command = curl(entry, json(entry.requestBody));
  const status = ["201", "200"].find((each) => each in entry.responses);
  return [
    h("figure", {}, h("figcaption", {}, "Request", copyButton(command)), codeBlock(command)),
    status && figure(`Answer ${status}`, json(entry.responses[status])),
  ];
}

/**
 * The path's parameters and the credential are left as shell variables.
 * @param {OpenApi.Entry} entry
 * @param {string | undefined} body
 */
function curl({ method, path, security }, body) {
  const base = new URL(".", location.href).href.slice(0, -1);
  const url = base + path.replace(/\{(\w+)\}/g, (_, name) => `$${name.toUpperCase()}`);
  const [scheme] = Object.keys(security?.[0] ?? {});
  const lines = [
    `curl ${method === "GET" ? "" : `-X ${method} `}"${url}"`,
    scheme && `-H "Authorization: Bearer $DUEHOOK_${scheme.toUpperCase()}"`,
    body && `-d '${body.replaceAll("'", "'\\''").replaceAll("\n", "\n  ")}'`,
  ];
  return lines.filter(Boolean).join(" \\\n  ");
}

/** @param {OpenApi.Body | undefined} body */
function media(body) {
  return Object.values(body?.content ?? {}).find(({ schema }) => schema);
}
