import { brand, h } from "../../shared/dom.js";
import { invalid } from "../api.js";
import { checkbox, field, input } from "../fields.js";
import { form } from "../form.js";
import { identify } from "../identity.js";
import { session } from "../session.js";

/**
 * @param {() => void} onSignedIn
 * @param {string} [notice]
 */
export function signInPage(onSignedIn, notice) {
  const secret = input("key", {
    type: "password",
    required: true,
    placeholder: "dh_…",
    autocomplete: "current-password",
  });
  const fields = [
    field("API key or admin token", secret, "duehook prints the first key when it first starts."),
    checkbox("keep", "Stay signed in on this device (API keys only)"),
  ];
  const signIn = form(
    fields,
    [h("button", "button primary wide", "Sign in")],
    async ({ key, keep }) => {
      const me = await identify(key);
      if (!me) throw invalid("key", "this is neither a working API key nor the admin token.");
      session.begin(key, me, keep);
      onSignedIn();
    },
  );
  const heading = h(
    "div",
    {},
    h("h1", {}, "Sign in"),
    h("p", "muted", "Use a tenant's API key, or the operator's admin token."),
  );
  const alert = notice && h("p", { class: "notice retrying", role: "alert" }, notice);
  const reference = h("a", { class: "muted", href: "docs" }, "API reference");
  return h(
    "main",
    "centred",
    brand("#/"),
    h("div", "card sign-in", heading, alert, signIn),
    reference,
  );
}
