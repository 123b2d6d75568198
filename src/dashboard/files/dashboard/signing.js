// What deliveries are signed with: a tenant's or a destination's secret, and the key of JWTs.

import { h } from "../shared/dom.js";
import { action } from "./actions.js";
import { get, send } from "./api.js";
import { checkSecrets } from "./damage.js";
import { ask, showSecrets } from "./dialog.js";
import { field, select } from "./fields.js";
import { bothTimes, dateAndTime } from "./format.js";
import { card, facts } from "./widgets.js";

const MAX_SECRETS = 5;
const SMALL = /** @type {const} */ ({ style: "small", scope: "manage" });

/** @type {[string, string][]} */
const OVERLAPS = [
  ["24h", "For 24 hours"],
  ["7 days", "For 7 days"],
  ["0s", "No longer, since it has leaked"],
];

/**
 * @param {string} address Where the secret is read.
 * @param {string} rotation Where it is rotated.
 * @param {string[]} [overlaps] When each earlier secret stops signing, if that is known.
 */
export function secretCard(address, rotation, overlaps) {
  /** @param {{ signing_secret: string, overlaps?: string[] }} answer */
  const show = ({ signing_secret, overlaps: [end] = [] }) => {
    const overlap = end ? ` The secret before it also signs until ${dateAndTime(end)}.` : "";
    const advice = `Give it to your receivers, and to nobody else.${overlap}`;
    showSecrets("Signing secret", advice, { signing_secret });
  };
  const rotate = () =>
    ask({
      title: "Rotate the signing secret?",
      intro: `While the old secret still signs too, receivers can change over without missing a delivery. At most ${MAX_SECRETS} secrets sign at once.`,
      fields: field(
        "Keep the old secret",
        select("overlap", OVERLAPS),
        "No earlier secret outlasts it.",
      ),
      confirm: "Rotate",
      async submit(values, { beware }) {
        if (values.overlap !== "0s" && overlaps?.length === MAX_SECRETS - 1) {
          beware(`${MAX_SECRETS} secrets sign already, so the oldest would stop at once.`);
        }
        const answer = await send("POST", rotation, values);
        await checkSecrets();
        return () => show(answer);
      },
    });
  const ends = overlaps?.map((end) => h("div", {}, "Signs until ", bothTimes(end))) ?? [];
  return card(
    {
      title: "Signing secret",
      subtitle: "Any Standard Webhooks library verifies deliveries with it.",
      aside: [
        action("Reveal", () => get(address).then(show), SMALL),
        action("Rotate", rotate, SMALL),
      ],
    },
    overlaps &&
      facts([
        ["Signing now", `${overlaps.length + 1} of at most ${MAX_SECRETS} secrets`],
        ["Earlier ones", ends.length > 0 && ends],
      ]),
  );
}

/**
 * @param {string} address Where the public keys are.
 * @param {Api.Jwk[]} keys
 */
export function jwtCard(address, keys) {
  const rotate = () =>
    ask({
      title: "Rotate the JWT key?",
      intro: "Receivers that fetch the published keys change over by themselves.",
      fields: [
        field(
          "Algorithm",
          select("algorithm", [
            ["ES256", "ES256"],
            ["RS256", "RS256"],
          ]),
        ),
        field(
          "Sign with the new key",
          select("publish_for", [
            ["", "At once"],
            ["1h", "After it has been published for an hour"],
            ["24h", "After it has been published for 24 hours"],
          ]),
          "Waiting lets receivers' caches learn of it first.",
        ),
        field("Keep the old key published", select("overlap", OVERLAPS)),
      ],
      values: { algorithm: keys[0]?.alg },
      confirm: "Rotate",
      submit: (values) => send("POST", "v1/jwt-key/rotate", values).then(() => "JWT key rotated"),
    });
  const lines = keys.map(({ alg, kid }) => h("code", "clip", `${alg} ${kid}`));
  return card(
    {
      title: "JWT key",
      subtitle: "It signs the tokens of jobs that ask for a JWT.",
      aside: [
        h("a", { class: "button small", href: address }, "Public keys"),
        action("Rotate", rotate, { ...SMALL, id: "rotate JWT key" }),
      ],
    },
    facts([
      ["Signing now", lines[0]],
      ["Also public", lines.length > 1 && lines.slice(1)],
    ]),
  );
}
