// The page and its state live in the address's fragment: `#/jobs?state=dead`, `#/jobs/job_…`.

export function currentRoute() {
  const [, section = "", id = "", search = ""] =
    location.hash.match(/^#\/?([^/?]*)\/?([^?]*)\??(.*)$/) ?? [];
  return { section, id: decoded(id), query: new URLSearchParams(search) };
}

/** @param {string} text A hand-made address may hold a stray `%`. */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * The address of one thing in a section, or else of the section.
 * @param {string} section
 */
export function linkTo(section, id = "") {
  return href(id ? `${section}/${encodeURIComponent(id)}` : section);
}

/**
 * @param {string} path
 * @param {Record<string, string | null> | string[][]} query Empty values are left out.
 */
export function href(path, query = {}) {
  const pairs = Array.isArray(query) ? query : Object.entries(query);
  const search = new URLSearchParams(
    pairs.flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  return search.size ? `#/${path}?${search}` : `#/${path}`;
}

/**
 * Redraws `region`, and gives the keyboard's focus back to the control that had it.
 * @param {HTMLElement} region
 * @param {() => void} redraw
 */
export function keepingFocus(region, redraw) {
  const controls = () => [...region.querySelectorAll("a, button, input, summary, [tabindex]")];
  /** @param {Element} control */
  const identity = (control) =>
    ["data-id", "name", "aria-label", "href"]
      .map((name) => control.getAttribute(name))
      .find(Boolean) ?? control.textContent;
  const focused = controls().find((control) => control === document.activeElement);
  redraw();
  if (!focused) return;
  const heir = controls().find((control) => identity(control) === identity(focused));
  const target = heir instanceof HTMLElement ? heir : region.closest("main");
  target?.focus({ preventScroll: true });
}
