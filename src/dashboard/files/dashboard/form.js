// Forms whose fields are named as in the API, so that a refusal appears beside its cause.

import { fill, h } from "../shared/dom.js";
import { ApiError } from "./api.js";
import { readable } from "./format.js";
import { trimLines, valuesOf } from "./values.js";
import { messageOf } from "./widgets.js";

/** @typedef {import("../shared/dom.js").Content} Content */
/**
 * Ends a submission with a warning, unless the user has read it and submitted the same values again.
 * @typedef {(warning: string) => void} Beware
 */

class Caution extends Error {}

/**
 * @param {Content} fields
 * @param {HTMLElement[]} buttons The last one submits.
 * @param {(values: import("./values.js").Values, beware: Beware) => Promise<void>} submit
 */
export function form(fields, buttons, submit) {
  const alert = h("p", { role: "alert", hidden: true });
  const element = h("form", "form", fields, alert, h("div", "actions", buttons));
  const proceed = buttons[buttons.length - 1];
  const label = proceed.textContent;
  /** @type {Set<string>} */
  const warned = new Set();

  /** @type {Beware} */
  function beware(warning) {
    if (warned.has(warning)) return;
    warned.add(warning);
    throw new Caution(warning);
  }

  /** @param {unknown} error */
  function show(error) {
    const isCaution = error instanceof Caution;
    if (isCaution) proceed.textContent = `${label} anyway`;
    alert.className = `notice ${isCaution ? "retrying" : "dead"}`;
    alert.hidden = markRefused(element, error instanceof ApiError ? error.errors : []);
    fill(alert, messageOf(error));
    alert.scrollIntoView({ block: "nearest" });
  }

  element.addEventListener("input", () => {
    if (warned.size > 0) alert.hidden = true;
    warned.clear();
    proceed.textContent = label;
  });
  element.addEventListener(
    "invalid",
    ({ target }) => unfold(/** @type {Element} */ (target)),
    true,
  );
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    trimLines(element);
    if (element.ariaBusy || !element.reportValidity()) return;
    element.ariaBusy = "true";
    alert.hidden = true;
    try {
      markRefused(element, []);
      await submit(valuesOf(element), beware);
    } catch (error) {
      show(error);
    }
    element.ariaBusy = null;
  });
  return element;
}

/**
 * Shows each error under its field, and says whether any had one.
 * @param {HTMLFormElement} element
 * @param {Api.FieldError[]} errors
 */
function markRefused(element, errors) {
  let isMarked = false;
  for (const field of element.querySelectorAll(".field")) {
    const [control, message] = [
      field.querySelector("[name]:enabled"),
      field.querySelector(".error"),
    ];
    if (!(control instanceof HTMLElement) || !message) continue;
    const own = `/${control.getAttribute("name")}/`;
    const error = errors.find(({ pointer }) => `${pointer}/`.startsWith(own));
    control.ariaInvalid = error ? "true" : null;
    fill(message, error && readable(error.detail));
    if (error && !isMarked) {
      unfold(control);
      control.focus();
      isMarked = true;
    }
  }
  return isMarked;
}

/** @param {Element} control */
function unfold(control) {
  control.closest("details")?.setAttribute("open", "");
}
