// The API reference, drawn from the OpenAPI document of the node that serves it.

import { brand, fill, h, skipLink } from "../shared/dom.js";
import { operationSection } from "./operation.js";
import { methodLabel, paragraphs, prose } from "./prose.js";
import { Schemas } from "./schemas.js";

/**
 * @typedef {{ link: HTMLElement, section: HTMLElement, title: string }} Topic
 * @typedef {{ links: HTMLElement, section: HTMLElement, topics: Topic[] }} Chapter
 */

/** As in the life of a thing: made, read, changed, removed. */
const METHOD_ORDER = ["post", "put", "get", "patch", "delete"];

/** @type {Record<string, string>} What readers search for, where the API has another word. */
const SYNONYMS = {
  quota: "max_pending_jobs",
  quotas: "max_pending_jobs",
  idempotent: "idempotency",
};

try {
  const response = await fetch("openapi.json");
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  show(await response.json());
} catch (error) {
  const message = `The API's description did not load (${error}). Reload the page to try again.`;
  fill(document.body, h("main", {}, h("p", { class: "notice dead", role: "alert" }, message)));
}

/** @param {OpenApi.Document} api */
function show(api) {
  const schemas = new Schemas(api.components.schemas);
  const entries = [...entriesOf(api.paths, false), ...entriesOf(api.webhooks, true)];
  const chapters = api.tags.map(({ name, description }) => {
    const tagged = entries.filter(({ tags }) => tags.includes(name));
    return chapter(
      name,
      description,
      tagged.map((entry) => operationTopic(entry, api, schemas)),
    );
  });
  const named = Object.keys(api.components.schemas).map((name) => schemaTopic(name, schemas));
  chapters.push(chapter("schemas", "The shapes of requests and answers.", named));

  const intro = introduction(api);
  const nothing = h(
    "p",
    { class: "muted", role: "status", hidden: true },
    "Nothing matches the filter.",
  );
  const main = h(
    "main",
    { tabindex: -1 },
    intro,
    nothing,
    chapters.map(({ section }) => section),
  );
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  filter.addEventListener("input", () => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = search(
      chapters.flatMap(({ topics }) => topics),
      words,
    );
    for (const each of chapters) narrow(each, found);
    intro.hidden = words.length > 0;
    nothing.hidden = chapters.some(({ section }) => !section.hidden);
    scrollTo(0, 0);
  });
  // A link may lead to something that the filter hides.
  addEventListener("hashchange", () => {
    if (!target()?.closest("[hidden]")) return;
    filter.value = "";
    filter.dispatchEvent(new Event("input"));
    target()?.scrollIntoView();
  });

  const contents = h(
    "nav",
    { "aria-label": "Contents" },
    chapters.map(({ links }) => links),
  );
  fill(document.body, skipLink(main), sidebar(filter, contents), main);
  target()?.scrollIntoView();
}

function target() {
  return document.getElementById(location.hash.slice(1));
}

/**
 * On a phone the contents fold away behind a button.
 * @param {HTMLElement} filter
 * @param {HTMLElement} contents
 */
function sidebar(filter, contents) {
  const toggle = h(
    "button",
    { class: "button contents-toggle", "aria-expanded": "false" },
    "Contents",
  );
  toggle.addEventListener(
    "click",
    () => (toggle.ariaExpanded = String(toggle.ariaExpanded !== "true")),
  );
  contents.addEventListener("click", () => (toggle.ariaExpanded = "false"));
  return h("header", "sidebar", brand("#"), filter, toggle, contents);
}

/**
 * @param {OpenApi.Document["paths"]} paths
 * @param {boolean} isWebhook
 * @returns {OpenApi.Entry[]}
 */
function entriesOf(paths, isWebhook) {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods)
      .toSorted(([a], [b]) => METHOD_ORDER.indexOf(a) - METHOD_ORDER.indexOf(b))
      .map(([method, operation]) => ({
        ...operation,
        method: method.toUpperCase(),
        path,
        isWebhook,
      })),
  );
}

/** @param {OpenApi.Document} api */
function introduction({ info, components }) {
  const credentials = Object.entries(components.securitySchemes).map(([name, { description }]) =>
    h("li", {}, h("code", {}, name), ": ", prose(description)),
  );
  return h(
    "section",
    "introduction",
    h("p", "muted", `Version ${info.version}`),
    h("h1", {}, "API reference"),
    paragraphs(info.description),
    h("p", {}, prose("Send the credential that an operation names as `Authorization: Bearer …`.")),
    h("ul", {}, credentials),
    h(
      "div",
      "actions",
      h("a", { class: "button", href: "openapi.yaml", download: true }, "Download openapi.yaml"),
      h("a", { class: "button", href: "ui" }, "Open the dashboard"),
    ),
  );
}

/**
 * @param {OpenApi.Entry} entry
 * @param {OpenApi.Document} api
 * @param {Schemas} schemas
 * @returns {Topic}
 */
function operationTopic(entry, api, schemas) {
  const { operationId, method, summary, tags } = entry;
  const section = operationSection(entry, api, schemas);
  return {
    link: h("a", { href: `#${operationId}` }, h("span", "clip", summary), methodLabel(method)),
    section,
    title: [operationId, method, entry.path, summary, ...tags].join(" ").toLowerCase(),
  };
}

/**
 * @param {string} name
 * @param {Schemas} schemas
 * @returns {Topic}
 */
function schemaTopic(name, schemas) {
  return {
    link: h("a", { href: `#schema-${name}` }, name),
    section: schemas.section(name),
    title: `schemas ${name}`.toLowerCase(),
  };
}

/**
 * @param {string} name
 * @param {string} description
 * @param {Topic[]} topics
 * @returns {Chapter}
 */
function chapter(name, description, topics) {
  const anchor = `#tag-${name}`;
  const heading = h(
    "div",
    "chapter-heading",
    h("h2", {}, h("a", { href: anchor }, name)),
    h("p", "muted", prose(description)),
  );
  return {
    links: h(
      "div",
      {},
      h("a", { class: "chapter-link", href: anchor }, name),
      topics.map(({ link }) => link),
    ),
    section: h(
      "section",
      { id: anchor.slice(1) },
      heading,
      topics.map(({ section }) => section),
    ),
    topics,
  };
}

/**
 * One word is looked for in all the text. Several would be found all over it, so if they name some
 * topics, those are enough.
 * @param {Topic[]} topics
 * @param {string[]} words
 */
function search(topics, words) {
  /** @param {string} text */
  const hasAll = (text) =>
    words.every(
      (word) =>
        text.includes(word) || (Object.hasOwn(SYNONYMS, word) && text.includes(SYNONYMS[word])),
    );
  const named = topics.filter(({ title }) => hasAll(title));
  if (words.length > 1 && named.length > 0) return named;
  return topics.filter(({ title, section }) =>
    hasAll(`${title} ${section.textContent?.toLowerCase()}`),
  );
}

/**
 * @param {Chapter} chapter
 * @param {Topic[]} found
 */
function narrow({ links, section, topics }, found) {
  for (const topic of topics) topic.link.hidden = topic.section.hidden = !found.includes(topic);
  links.hidden = section.hidden = topics.every(({ link }) => link.hidden);
}
