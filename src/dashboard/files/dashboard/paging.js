// Lists that come a page at a time.

import { h } from "../shared/dom.js";
import { currentRoute, href } from "./route.js";
import { emptyState } from "./widgets.js";

/** @typedef {import("../shared/dom.js").Child} Child */

/**
 * What asks the API for the page that the address names.
 * @param {URLSearchParams} query
 */
export function pageQuery(query, limit = 25) {
  const cursor = query.getAll("cursor").at(-1);
  return { limit: String(limit), ...(cursor && { cursor }) };
}

/**
 * @template Item
 * @param {Api.List<Item>} list
 * @param {(items: Item[]) => Child} render
 * @param {() => Child} whenNone For a list that is empty, and not just from this page on.
 */
export function paged({ items, next_cursor }, render, whenNone) {
  if (items.length > 0) return [render(items), pager(next_cursor)];
  if (!currentRoute().query.has("cursor")) return [whenNone()];
  const advice = "What was here has gone. The pages before it may hold more.";
  return [emptyState("list", "Nothing is left on this page", advice), pager(next_cursor)];
}

/**
 * The API only pages forward, so the address keeps the cursor of every page on the way.
 * @param {string | null} next
 */
function pager(next) {
  const { section, query } = currentRoute();
  const trail = query.getAll("cursor");
  if (!next && trail.length === 0) return null;
  const filters = [...query].filter(([name]) => name !== "cursor");
  /** @type {(label: string, cursors: string[] | false) => HTMLElement} */
  const step = (label, cursors) => {
    if (!cursors) return h("button", { class: "button small", disabled: true }, label);
    const target = href(section, [...filters, ...cursors.map((cursor) => ["cursor", cursor])]);
    return h("a", { class: "button small", href: target }, label);
  };
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    h("span", "muted", `Page ${trail.length + 1}`),
    step("Previous", trail.length > 0 && trail.slice(0, -1)),
    step("Next", next !== null && [...trail, next]),
  );
}
