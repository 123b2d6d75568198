// Between a form's controls and the API's JSON. A control's name is a path, as in `retry/max_delay`.

import { invalid } from "./api.js";

/** @typedef {Record<string, any>} Values */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {{ read: (text: string, name: string) => unknown, write: (value: any) => string }} Kind */

/** @type {Kind} */
const TEXT = { read: (text) => text, write: String };

/** @type {Record<string, Kind>} By a control's `data-kind`, or else its type. */
const KINDS = {
  number: { read: Number, write: String },
  "datetime-local": { read: (text) => new Date(text).toISOString(), write: localTime },
  commas: { read: (text) => pieces(text, ","), write: (items) => items.join(", ") },
  lines: { read: (text) => pieces(text, "\n"), write: (items) => items.join("\n") },
  headers: {
    read: (text, name) => Object.fromEntries(pieces(text, "\n").map((line) => header(line, name))),
    write: (headers) =>
      Object.entries(headers)
        .map(([name, value]) => `${name}: ${value}`)
        .join("\n"),
  },
};

/**
 * A control cannot hold every value exactly, so one that is left alone gives back what it was given.
 * @type {WeakMap<Control, { shown: string | boolean, value: unknown }>}
 */
const originals = new WeakMap();

/**
 * @param {HTMLFormElement} form
 * @param {Values} values
 */
export function fillIn(form, values) {
  for (const control of controlsOf(form)) {
    const value = control.name.split("/").reduce((within, name) => within?.[name], values);
    if (value === undefined || value === null) continue;
    if (isCheckbox(control)) control.checked = Boolean(value);
    else control.value = kindOf(control).write(value);
    originals.set(control, { shown: shownBy(control), value });
    if (shownBy(control)) control.dispatchEvent(new Event("filled", { bubbles: true }));
  }
}

/**
 * What is empty or not chosen is null, which the API takes as left out.
 * @param {HTMLFormElement} form
 */
export function valuesOf(form) {
  /** @type {Values} */
  const values = {};
  for (const control of controlsOf(form)) {
    const value = control.matches(":disabled") ? null : valueOf(control);
    const [name, part] = control.name.split("/");
    if (part && value !== null) values[name] = { ...values[name], [part]: value };
    else values[name] ??= value;
  }
  return values;
}

/**
 * Spaces around a line come from pasting. A text area is left alone, since a payload's are meant.
 * @param {HTMLFormElement} form
 */
export function trimLines(form) {
  for (const control of controlsOf(form)) {
    const isPadded = control instanceof HTMLInputElement && control.value !== control.value.trim();
    if (isPadded && !untouched(control)) control.value = control.value.trim();
  }
}

/**
 * @param {HTMLFormElement} form
 * @returns {Control[]}
 */
function controlsOf(form) {
  return [.../** @type {NodeListOf<Control>} */ (form.querySelectorAll("[name]"))];
}

/** @param {Control} control */
function valueOf(control) {
  const original = untouched(control);
  if (original) return original.value;
  if (isCheckbox(control)) return control.checked;
  return control.value.trim() ? kindOf(control).read(control.value, control.name) : null;
}

/** @param {Control} control */
function untouched(control) {
  const original = originals.get(control);
  return original?.shown === shownBy(control) ? original : undefined;
}

/** @param {Control} control */
function shownBy(control) {
  return isCheckbox(control) ? control.checked : control.value;
}

/**
 * @param {Control} control
 * @returns {control is HTMLInputElement & { type: "checkbox" }}
 */
function isCheckbox(control) {
  return control.type === "checkbox";
}

/** @param {Control} control */
function kindOf(control) {
  return KINDS[control.dataset.kind ?? control.type] ?? TEXT;
}

/**
 * A time field has no zone, and means the browser's.
 * @param {string} instant
 */
function localTime(instant) {
  const time = new Date(instant);
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, "0000-00-00T00:00:00".length);
}

/**
 * @param {string} text
 * @param {string} separator
 */
function pieces(text, separator) {
  return text
    .split(separator)
    .map((piece) => piece.trim())
    .filter(Boolean);
}

/**
 * @param {string} line
 * @param {string} field
 */
function header(line, field) {
  const colon = line.indexOf(":");
  if (colon < 1) throw invalid(field, "each line needs a name, a colon and a value");
  return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
}
