// Who changed what: in one tenant, or for the operator in all of them.

import { h } from "../../shared/dom.js";
import { get } from "../api.js";
import { absoluteTime } from "../format.js";
import { live } from "../live.js";
import { pageQuery, paged } from "../paging.js";
import { linkTo } from "../route.js";
import { session } from "../session.js";
import { clipped, emptyState, pageHeader, table } from "../widgets.js";

/** @param {URLSearchParams} query */
export function auditPage(query) {
  const header = pageHeader("Audit trail", "Changes of settings and bulk calls, newest first.");
  if (!session.may("manage")) {
    const advice = "Sign in with a key whose scope is manage.";
    return [header, emptyState("history", "This key cannot read the audit trail", advice)];
  }
  const [trail, named] = session.caller
    ? ["v1/audit", "v1/api-keys"]
    : ["v1/admin/audit", "v1/admin/tenants"];
  /** @type {Api.List<{ id: string, name: string | null }> | undefined} Read once, since it may be long. */
  let known;
  /** @returns {Promise<Api.List<Api.AuditEntry>>} */
  async function load() {
    known ??= await get(named, { limit: "1000" });
    return get(trail, pageQuery(query));
  }
  /** @param {string} id */
  const nameOf = (id) => known?.items.find((it) => it.id === id)?.name;
  const none = () =>
    emptyState("history", "Nothing is recorded", "Entries are kept for a limited time.");
  return [
    header,
    live(load, (list) => paged(list, (entries) => entryTable(entries, nameOf), none)),
  ];
}

/**
 * @param {Api.AuditEntry[]} entries
 * @param {(id: string) => string | null | undefined} nameOf Of a key or a tenant.
 */
function entryTable(entries, nameOf) {
  /** @param {Api.AuditEntry} entry */
  const tenant = ({ tenant_id: id }) =>
    h("a", { class: "clip", href: linkTo("tenants", id) }, nameOf(id) ?? id);
  return table(entries, [
    {
      name: "Change",
      kind: "subject",
      cell: ({ action, target }) => [h("code", "clip", action), h("span", "muted", target)],
    },
    ...(session.caller ? [] : [{ name: "Tenant", kind: "medium", cell: tenant }]),
    {
      name: "By",
      kind: "time",
      cell: ({ key_id: id }) => {
        const name = id ? nameOf(id) : "The operator";
        return [name && clipped(name), id && clipped(id, name ? "muted" : "")];
      },
    },
    {
      name: "From",
      kind: "time",
      cell: ({ address, request_id }) => [
        address && clipped(address),
        request_id && clipped(`Request ${request_id}`, "muted"),
      ],
    },
    { name: "When", kind: "medium", cell: ({ at }) => absoluteTime(at) },
  ]);
}
