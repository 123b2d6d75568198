// Buttons that change something.

import { h } from "../shared/dom.js";
import { refresh } from "./live.js";
import { session } from "./session.js";
import { toast } from "./toast.js";
import { messageOf } from "./widgets.js";

/** @typedef {import("../shared/dom.js").Content} Content */
/** @typedef {string | (() => unknown) | void} Outcome Word of success, or the step that follows. */

/**
 * A button that a key with too narrow a scope cannot press.
 * @param {Content} label
 * @param {() => Outcome | Promise<Outcome>} act
 * @param {{ style?: string, id?: string, scope?: Api.Scope }} options With an `id`, the focus
 *   outlasts a redraw.
 */
export function action(label, act, { style = "", id, scope = "write" } = {}) {
  const disabled = !session.may(scope);
  const title = disabled && `This needs a key with the ${scope} scope`;
  const button = h("button", { class: `button ${style}`, disabled, title, "data-id": id }, label);
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      await report(await act());
    } catch (error) {
      toast(messageOf(error), "failed");
      await refresh();
    }
    button.ariaBusy = null;
  });
  return button;
}

/** @param {Outcome} outcome */
export async function report(outcome) {
  if (!outcome) return;
  await refresh();
  if (typeof outcome === "string") toast(outcome);
  else await outcome();
}

/**
 * The first click of two may be answered before the second lands, which then meets another button.
 * So no button takes the second click of a double click, or the repeats of a held Enter key.
 */
export function ignoreRepeatedPresses() {
  /** @type {(event: Event, isRepeat: boolean) => void} */
  const drop = (event, isRepeat) => {
    if (!isRepeat) return;
    event.preventDefault();
    event.stopPropagation();
  };
  /** @type {(event: Event, selector: string) => boolean} */
  const isOn = ({ target }, selector) => target instanceof Element && !!target.closest(selector);
  addEventListener("click", (it) => drop(it, it.detail > 1 && isOn(it, "button")), true);
  addEventListener(
    "keydown",
    (it) => drop(it, it.repeat && it.key === "Enter" && !isOn(it, "textarea")),
    true,
  );
}
