// The controls that forms are made of.

import { h } from "../shared/dom.js";

/** @typedef {import("../shared/dom.js").Content} Content */
/** @typedef {import("../shared/dom.js").Attributes} Attributes */

const AS_TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

let fieldsMade = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++fieldsMade}`;
  const notes = h(
    "div",
    { id: `${control.id}-notes` },
    h("p", "error"),
    hint && h("p", "hint", hint),
  );
  control.setAttribute("aria-describedby", notes.id);
  return h("div", "field", h("label", { for: control.id }, label), control, notes);
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function input(name, attributes) {
  return h("input", { name, ...AS_TYPED, ...attributes });
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function numberInput(name, attributes) {
  return input(name, { type: "number", ...attributes });
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function timeInput(name, attributes) {
  return input(name, { type: "datetime-local", step: 1, ...attributes });
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function urlInput(name, attributes) {
  return input(name, { inputmode: "url", ...attributes });
}

/**
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function textarea(name, attributes) {
  return h("textarea", { name, rows: 4, ...AS_TYPED, ...attributes });
}

/**
 * @param {string} name
 * @param {[value: string, label: string][]} options
 */
export function select(name, options) {
  return h(
    "select",
    { name },
    options.map(([value, label]) => new Option(label, value)),
  );
}

/**
 * @param {string} name
 * @param {string} label
 */
export function checkbox(name, label) {
  return h("label", "checkbox", input(name, { type: "checkbox" }), label);
}

/** @param {...Content} fields */
export function row(...fields) {
  return h("div", "field-row", ...fields);
}

/**
 * @param {string} summary
 * @param {...Content} fields
 */
export function folded(summary, ...fields) {
  return h("details", {}, h("summary", {}, summary), h("div", "form", ...fields));
}

/**
 * A choice with the fields that belong to it. The others are disabled, and so are not sent.
 * @param {string} label
 * @param {Record<string, Content>} alternatives
 * @param {"beside" | "above"} place Where the choice stands.
 */
export function choice(label, alternatives, place = "beside") {
  const names = Object.keys(alternatives);
  const chooser = h(
    "select",
    {},
    names.map((name) => new Option(name)),
  );
  const style = place === "beside" ? "field-row" : "form";
  const sets = names.map((name) =>
    h("fieldset", { class: style, onfilled: () => choose(name) }, alternatives[name]),
  );
  /** @param {string} chosen */
  function choose(chosen) {
    chooser.value = chosen;
    sets.forEach((set, at) => (set.hidden = set.disabled = names[at] !== chosen));
  }
  chooser.addEventListener("change", () => choose(chooser.value));
  choose(names[0]);
  return h("div", place === "beside" ? "field-row lead" : "form", field(label, chooser), sets);
}
