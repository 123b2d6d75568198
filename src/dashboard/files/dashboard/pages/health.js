// The operator's view of the nodes, and of the services that they reach.

import { h } from "../../shared/dom.js";
import { get, ifRefused } from "../api.js";
import { relativeTime } from "../format.js";
import { live } from "../live.js";
import { badge, card, clipped, facts, pageHeader, table } from "../widgets.js";

/** A node reports every 5 s. */
const SILENT_MS = 20_000;

export function healthPage() {
  /** @returns {Promise<[Api.Readiness | null, Api.List<Api.Node> | null]>} */
  const load = () => Promise.all([unlessDown("readyz"), unlessDown("v1/admin/nodes")]);
  return [
    pageHeader(
      "Health",
      "The nodes that were heard of in the last 10 minutes, and what they reach.",
    ),
    live(load, ([services, nodes]) => [
      card(
        {
          title: "Services",
          subtitle: "As the node that answered sees them. Only the database is vital.",
        },
        facts([
          ["Database", reach(services !== null)],
          ["Broker", services && reach(services.broker)],
          ["Redis", services && reach(services.redis)],
        ]),
      ),
      nodes
        ? nodeTable(nodes.items)
        : h("p", "notice dead", "The nodes cannot be listed without the database."),
    ]),
  ];
}

/** @param {string} path */
function unlessDown(path) {
  return get(path).catch(ifRefused("unavailable", null));
}

/** @param {boolean | null} isReached */
function reach(isReached) {
  if (isReached === null) return badge("cancelled", "Not used");
  return isReached ? badge("delivered", "Reached") : badge("dead", "Unreachable");
}

/** @param {Api.Node[]} nodes */
function nodeTable(nodes) {
  // The browser's clock may be off, and the node that answered has just reported.
  const now = Math.max(...nodes.map(({ seen_at }) => Date.parse(seen_at)));
  /** @param {Api.Node} node */
  const isSilent = ({ seen_at }) => now - Date.parse(seen_at) > SILENT_MS;
  /** @type {(node: Api.Node, service: "broker" | "redis") => HTMLElement} */
  const reported = (node, service) =>
    isSilent(node) ? h("span", "muted", "Unknown") : reach(node[service]);
  return table(nodes, [
    {
      name: "Node",
      kind: "subject",
      cell: ({ name, version, roles }) => [
        clipped(name),
        h("span", "muted", `${version} · ${roles.join(", ")}`),
      ],
    },
    {
      name: "State",
      kind: "medium",
      cell: (node) =>
        isSilent(node)
          ? badge("dead", "Silent")
          : h("span", "tags", badge("delivered", "Up"), node.leads && badge("scheduled", "Leads")),
    },
    { name: "Broker", kind: "medium", cell: (node) => reported(node, "broker") },
    { name: "Redis", kind: "medium", cell: (node) => reported(node, "redis") },
    { name: "Started", kind: "medium", cell: ({ started_at }) => relativeTime(started_at) },
    { name: "Last heard", kind: "medium", cell: ({ seen_at }) => relativeTime(seen_at) },
  ]);
}
