// The parts that pages are made of.

import { h } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { ApiError } from "./api.js";
import { capitalised, readable } from "./format.js";
import { href, linkTo } from "./route.js";

/** @typedef {import("../shared/dom.js").Content} Content */

/**
 * Also names the browser's tab.
 * @param {string} title
 * @param {Content} [subtitle]
 * @param {...Content} actions
 */
export function pageHeader(title, subtitle, ...actions) {
  document.title = `${title} · duehook`;
  const heading = h("div", {}, h("h1", {}, title), subtitle && h("p", "muted", subtitle));
  return h("div", "page-header", heading, h("div", "actions", ...actions));
}

/**
 * @param {{ title: string, target?: string, subtitle?: Content, aside?: Content }} heading
 * @param {...Content} body
 */
export function card({ title, target, subtitle, aside }, ...body) {
  const name = target ? h("a", { href: target }, title) : title;
  const heading = h("div", {}, h("h2", {}, name), subtitle && h("p", "muted", subtitle));
  const header = h("div", "card-header", heading, aside && h("div", "actions", aside));
  return h("section", { class: "card", "aria-label": title }, header, ...body);
}

/**
 * On a phone each row becomes a block, in which a cell is labelled with its column's name.
 * @template Row
 * @param {Row[]} rows
 * @param {{ name: string, kind?: string, cell: (row: Row) => Content }[]} columns
 */
export function table(rows, columns) {
  const names = columns.map(({ name, kind }) =>
    h("th", { scope: "col", class: kind }, h("span", {}, name)),
  );
  /** @param {Row} row */
  const cells = (row) =>
    columns.map(({ name, kind, cell }) =>
      h("td", { class: kind, "data-name": name }, h("div", {}, cell(row))),
    );
  const body = rows.map((row) => h("tr", {}, cells(row)));
  const head = h("thead", {}, h("tr", {}, names));
  return h("div", "card", h("table", {}, head, h("tbody", {}, body)));
}

/**
 * Names and values. Those with no value are left out.
 * @param {[string, Content][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl",
    "facts",
    given.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * Links of which one is the current choice.
 * @param {string} label
 * @param {{ name: string, target: string, isCurrent: boolean }[]} choices
 */
export function tabs(label, choices) {
  const links = choices.map(({ name, target, isCurrent }) =>
    h("a", { href: target, "aria-current": isCurrent && "true" }, name),
  );
  return h("nav", { class: "tabs", "aria-label": label }, links);
}

/**
 * @param {Api.State} tone
 * @param {string} [text]
 */
export function badge(tone, text = capitalised(tone)) {
  return h("span", `badge ${tone}`, text);
}

/**
 * How a thing stands, and why.
 * @param {Api.State} tone
 * @param {import("../shared/icons.js").IconName} symbol
 * @param {Content} headline
 * @param {Content} explanation
 */
export function verdict(tone, symbol, headline, explanation) {
  const text = h("div", {}, h("strong", {}, headline), h("p", {}, explanation));
  return h(
    "section",
    { class: `notice verdict ${tone}`, "aria-label": "Summary" },
    icon(symbol),
    text,
  );
}

/**
 * A link to the page of one thing.
 * @param {string} section
 * @param {string} id
 */
export function link(section, id, style = "") {
  return h("a", { class: style, href: linkTo(section, id) }, id);
}

/**
 * A link to the jobs that one filter finds. Nothing if there is no value.
 * @param {string} filter
 * @param {string | null | undefined} value
 */
export function jobsLink(filter, value, text = value) {
  return value ? h("a", { href: href("jobs", { [filter]: value }) }, text) : null;
}

/**
 * @param {string} section
 * @param {string} label
 */
export function backLink(section, label) {
  return h("a", { class: "back muted", href: href(section) }, `← ${label}`);
}

/**
 * One to a line, or nothing if all are absent.
 * @param {Content[]} contents
 */
export function lines(contents) {
  const given = contents.filter(Boolean);
  return given.length > 0 && given.map((content) => h("div", {}, content));
}

/** @param {string[]} tags */
export function tagLinks(tags) {
  const links = tags.map((tag) => h("a", { class: "tag clip", href: href("jobs", { tag }) }, tag));
  return links.length > 0 && h("span", "tags", links);
}

/**
 * One line of text, cut short if need be.
 * @param {string} text
 */
export function clipped(text, style = "") {
  return h("span", { class: `clip ${style}`, title: text }, text);
}

/**
 * @param {import("../shared/icons.js").IconName} symbol
 * @param {string} title
 * @param {Content} advice
 * @param {Content} [action]
 */
export function emptyState(symbol, title, advice, action) {
  return h("div", "card empty", icon(symbol), h("h2", {}, title), h("p", "muted", advice), action);
}

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const titles = new Map([
    [404, "Not found"],
    [422, "Check what you asked for"],
  ]);
  const title = error instanceof ApiError ? titles.get(error.status) : undefined;
  const again = !title && h("button", { class: "button", onclick: retry }, "Try again");
  const state = emptyState("alert", title ?? "Could not load this page", messageOf(error), again);
  state.setAttribute("role", "alert");
  return state;
}

/** @param {unknown} error */
export function messageOf(error) {
  return readable(error instanceof Error ? error.message : String(error));
}
