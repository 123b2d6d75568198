// What a job or a schedule sends, and by which rules.

import { codeBlock, copyButton, highlighted } from "../shared/code.js";
import { fill, h } from "../shared/dom.js";
import { plural } from "./format.js";
import { isForGroup } from "./job-summary.js";
import { card, facts, lines } from "./widgets.js";

/** Indenting and colouring more than this would stall the page. */
const MAX_FORMATTED_LENGTH = 50_000;

/** @param {Api.Spec} spec */
export function target(spec) {
  const where = isForGroup(spec) ? `to the group ${spec.to}` : spec.url;
  return !spec.damaged && h("code", "destination", `${spec.method} ${where}`);
}

/**
 * @param {Api.Spec} spec
 * @param {string | undefined} json
 * @param {{ isExact: boolean }} view The user's choice, which outlasts a redraw.
 */
export function payloadCard({ body, body_base64 }, json, view) {
  const text = json ?? body ?? body_base64;
  if (!text) return card({ title: "Payload" }, h("p", "card-body muted", "None."));
  const subtitle = body_base64
    ? `Binary, ${plural(atob(text).length, "byte")}, shown as base64`
    : `${json ? "JSON" : "Text"}, ${plural(new Blob([text]).size, "byte")}`;

  const canFormat = json !== undefined && json.length <= MAX_FORMATTED_LENGTH;
  const block = codeBlock(null);
  const toggle = h("button", "button small", "Exact bytes");
  const show = () => {
    toggle.ariaPressed = String(view.isExact);
    fill(block, canFormat && !view.isExact ? highlighted(text) : text);
  };
  toggle.addEventListener("click", () => {
    view.isExact = !view.isExact;
    show();
  });
  show();
  return card(
    { title: "Payload", subtitle, aside: [canFormat && toggle, copyButton(text)] },
    h("div", "card-body", block),
  );
}

/** @param {Api.Spec} spec */
export function deliveryCard(spec) {
  const { retry, inherited = [] } = spec;
  /** @type {(field: string, text: string | null) => import("../shared/dom.js").Content} */
  const sourced = (field, text) =>
    text && [text, inherited.includes(field) && h("span", "muted", " (destination)")];
  const list = facts([
    ["Timeout", sourced("timeout", spec.timeout)],
    ["Attempts", sourced("retry.max_attempts", `Up to ${retry.max_attempts}`)],
    ["Back-off", `${retry.initial_delay}, then ×${retry.multiplier} up to ${retry.max_delay}`],
    ["Max lateness", spec.max_lateness],
    ["Report within", spec.ack_within],
    ["Outage grace", spec.outage_grace],
    ["On success", sourced("on_success", spec.on_success)],
    ["On failure", sourced("on_failure", spec.on_failure)],
    ["Signed with", spec.jwt ? "HMAC and a JWT" : "HMAC"],
    ["Headers", headerLines(spec.headers)],
  ]);
  return card({ title: "Delivery" }, list);
}

/** @param {Record<string, string>} headers */
export function headerLines(headers) {
  return lines(Object.entries(headers).map(([name, value]) => h("code", {}, `${name}: ${value}`)));
}
