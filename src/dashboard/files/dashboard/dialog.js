// Dialogs that ask before a change.

import { codeBlock, copyButton } from "../shared/code.js";
import { h } from "../shared/dom.js";
import { report } from "./actions.js";
import { form } from "./form.js";
import { refresh } from "./live.js";
import { fillIn } from "./values.js";
import { warn } from "./warnings.js";
import { messageOf } from "./widgets.js";

/** @typedef {import("../shared/dom.js").Content} Content */
/** @typedef {import("./values.js").Values} Values */
/** @typedef {{ beware: import("./form.js").Beware, closed: AbortSignal }} Asking */

/**
 * Stays open to show why a change was refused.
 * @param {object} question
 * @param {string} question.title
 * @param {Content} [question.intro]
 * @param {Content} [question.fields]
 * @param {Values} [question.values] What the fields hold at first.
 * @param {string} question.confirm
 * @param {boolean} [question.isDestructive]
 * @param {(values: Values, asking: Asking) => Promise<import("./actions.js").Outcome>} question.submit
 */
export function ask({ title, intro, fields, values = {}, confirm, isDestructive, submit }) {
  const closing = new AbortController();
  const back = h(
    "button",
    { type: "button", class: "button", onclick: () => dialog.close() },
    "Back",
  );
  const proceed = h("button", `button ${isDestructive ? "destructive" : "primary"}`, confirm);
  const body = form(fields, [back, proceed], async (given, beware) => {
    try {
      const outcome = await submit(given, { beware, closed: closing.signal });
      dialog.close();
      await report(outcome);
    } catch (error) {
      if (dialog.open) {
        closing.signal.onabort = refresh;
        throw error;
      }
      warn([`“${title}” did not finish. ${messageOf(error)}`]);
      await refresh();
    }
  });
  fillIn(body, values);
  const dialog = openDialog(title, intro, body);
  dialog.addEventListener("close", () => closing.abort());
  keepTyping(dialog, back);
}

/**
 * Once something is typed, Escape leads to a button that discards it, and closes nothing.
 * @param {HTMLDialogElement} dialog
 * @param {HTMLElement} back
 */
function keepTyping(dialog, back) {
  let hasTyping = false;
  /** @param {Event} event */
  function hold(event) {
    if (!hasTyping) return;
    event.preventDefault();
    back.textContent = "Discard changes";
    back.focus();
  }
  dialog.addEventListener("input", () => (hasTyping = true));
  dialog.addEventListener("cancel", hold);
  // A browser lets a page refuse only the first of two `cancel` events in a row.
  dialog.addEventListener("keydown", (event) => event.key === "Escape" && hold(event));
}

/**
 * @param {string} title
 * @param {string} advice
 * @param {Record<string, string>} secrets By name, which is shown if there are several.
 */
export function showSecrets(title, advice, secrets) {
  const named = Object.entries(secrets);
  const blocks = named.map(([name, secret]) =>
    h(
      "div",
      "secret",
      named.length > 1 && h("strong", {}, name),
      codeBlock(secret),
      copyButton(secret),
    ),
  );
  const done = h("button", { class: "button primary", onclick: () => dialog.close() }, "Done");
  const dialog = openDialog(title, advice, h("div", "form", blocks, h("div", "actions", done)));
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * @param {string} title
 * @param {Content} intro
 * @param {Content} body
 */
function openDialog(title, intro, body) {
  const heading = h("div", {}, h("h2", {}, title), intro && h("p", "muted", intro));
  const dialog = h("dialog", { "aria-label": title }, heading, body);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
