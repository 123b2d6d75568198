import { h } from "../../shared/dom.js";
import { action } from "../actions.js";
import { get, ifRefused, send } from "../api.js";
import { ask } from "../dialog.js";
import { field, select, urlInput } from "../fields.js";
import { live } from "../live.js";
import { card, emptyState, facts, lines, pageHeader } from "../widgets.js";

const ADDRESS = "v1/alerts";
const FORMATS = { json: "JSON", slack: "A Slack message" };
const EVENTS = [
  "An origin keeps failing, and when it recovers.",
  "A dead job blocks a key of a flow.",
  "The runs of a schedule die.",
];

export function alertsPage() {
  /** @returns {Promise<Api.Alerts | "damaged" | null>} */
  const load = () =>
    get(ADDRESS).catch(ifRefused("not_found", null)).catch(ifRefused("damaged", "damaged"));
  const setUp = () => action("Set up alerts", () => askForUrl({}), { style: "primary" });
  return [
    pageHeader("Alerts", "Where you hear of trouble, once for each outage."),
    live(load, (alerts) => {
      if (alerts === "damaged") {
        return emptyState(
          "alert",
          "The alerts cannot be read from the database",
          "Set them up again.",
          setUp(),
        );
      }
      if (alerts) return settings(alerts);
      const advice =
        "Give a URL, and it hears of failing origins, blocked keys and failing schedules.";
      return emptyState("bell", "Alerts are off", advice, setUp());
    }),
  ];
}

/** @param {Api.Alerts} alerts */
function settings(alerts) {
  const aside = [
    action("Edit", () => askForUrl(alerts), { style: "small" }),
    action("Turn off", askToTurnOff, { style: "small caution" }),
  ];
  const list = facts([
    ["Sent to", h("code", {}, alerts.url)],
    ["Format", FORMATS[alerts.format]],
    ["When", lines(EVENTS)],
  ]);
  return card({ title: "Alerts are on", aside }, list);
}

/** @param {Partial<Api.Alerts>} values */
function askForUrl(values) {
  ask({
    title: "Send alerts to",
    fields: [
      field(
        "URL",
        urlInput("url", { required: true, placeholder: "https://shop.example/hooks/alerts" }),
      ),
      field("Format", select("format", Object.entries(FORMATS))),
    ],
    values,
    confirm: "Save",
    submit: (alerts) => send("PUT", ADDRESS, alerts).then(() => "Alerts saved"),
  });
}

function askToTurnOff() {
  ask({
    title: "Turn alerts off?",
    intro: "The URL is forgotten, and nobody hears of trouble.",
    confirm: "Turn off",
    isDestructive: true,
    submit: () => send("DELETE", ADDRESS).then(() => "Alerts turned off"),
  });
}
