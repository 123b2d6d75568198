// What to do about a job, a schedule or a secret that the server cannot read from its database.

import { fill, h } from "../shared/dom.js";
import { get } from "./api.js";
import { href } from "./route.js";
import { session } from "./session.js";
import { badge, clipped } from "./widgets.js";

const OR_RESTORE = "It also recovers if the operator restores it from a backup.";

export const SCHEDULE_ADVICE = `This schedule cannot be read from the database, so it makes no jobs. Delete it and create it again. ${OR_RESTORE}`;

export const DESTINATION_ADVICE = `This destination cannot be read from the database, so its jobs wait. Edit it, and fill in all of it again. ${OR_RESTORE}`;

/** @param {Api.Job} job */
export function jobAdvice({ finished_at, key }) {
  if (finished_at) return `It has ended, and cannot be changed or replayed. ${OR_RESTORE}`;
  const remedy = key
    ? "Cancel it, or replace it with a new job that has the same key."
    : "Cancel it, and create it again.";
  return `It will not be sent. ${remedy} ${OR_RESTORE}`;
}

export function damagedBadge() {
  return badge("dead", "Damaged");
}

/**
 * @param {Api.Spec} spec
 * @param {string} [style]
 */
export function urlOf({ url, to, path, damaged }, style) {
  if (damaged) return clipped("The URL cannot be read", style);
  return clipped(to ? `To ${to} ${path ?? ""}`.trim() : url, style);
}

/** Stands above every page, since no job of the tenant is sent while it shows. */
export const secretsNotice = h("section", {
  class: "notice dead",
  "aria-label": "Damaged secrets",
  hidden: true,
});

export async function checkSecrets() {
  if (!session.caller) return;
  /** @type {Api.Me | null} The page's own request reports a server that does not answer. */
  const me = await get("v1/me").catch(() => null);
  if (!me) return;
  const remedy = session.may("manage")
    ? h("a", { href: href("keys") }, "Rotate the signing secret")
    : "Have someone with a manage key rotate the signing secret";
  fill(
    secretsNotice,
    h("strong", {}, "Your signing secrets cannot be read from the database, so your jobs wait"),
    h("p", {}, remedy, ", and give the new one to your receivers."),
  );
  secretsNotice.hidden = !me.tenant.damaged;
}
