import { h } from "../../shared/dom.js";
import { get, ifRefused, path } from "../api.js";
import { keyTable, loadKeys, newKeyButton } from "../api-keys.js";
import { live } from "../live.js";
import { session } from "../session.js";
import { jwtCard, secretCard } from "../signing.js";
import { emptyState, pageHeader } from "../widgets.js";

const KEYS = "v1/api-keys";
const SECRET = "v1/signing-secret";

export function keysPage() {
  const subtitle = "Who may call the API, and what deliveries are signed with.";
  if (!session.caller || !session.may("manage")) {
    const advice = "Sign in with a key whose scope is manage to see keys and the signing secret.";
    return [pageHeader("Keys", subtitle), emptyState("key", "This key cannot manage keys", advice)];
  }
  const jwks = path`v1/tenants/${session.caller.tenant.id}/jwks.json`;
  /** @returns {Promise<[Api.Key[], string[] | undefined, Api.Jwk[]]>} */
  const load = () =>
    Promise.all([
      loadKeys(KEYS),
      get(SECRET).then(({ overlaps }) => overlaps, ifRefused("damaged", undefined)),
      get(jwks).then(({ keys }) => keys, ifRefused("damaged", [])),
    ]);
  return [
    pageHeader("Keys", subtitle, newKeyButton(KEYS, "primary")),
    live(load, ([keys, overlaps, publicKeys]) => [
      keyTable(KEYS, keys),
      h(
        "div",
        "pairs",
        secretCard(SECRET, `${SECRET}/rotate`, overlaps),
        jwtCard(jwks, publicKeys),
      ),
    ]),
  ];
}
