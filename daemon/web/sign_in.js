// Asks for a principal's secret.
import { h, render } from "./dom.js";
import { code, field, notice, submitting } from "./parts.js";

export function signInPage(root, wasRefused, useToken) {
  const input = {
    name: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
  };
  render(
    root,
    h(
      "form.card.stack.sign-in",
      { onsubmit: submitting(({ token }) => useToken(token.trim())) },
      h("h1", {}, "Sign in"),
      h(
        "p.muted",
        {},
        "Your token is the secret of a ",
        code("[principal]"),
        " in deltad's configuration.",
      ),
      field("Token", input, "It is kept until you close this tab."),
      wasRefused && notice("critical", "deltad does not know that token."),
      h("button.primary", {}, "Sign in"),
    ),
  );
  root.querySelector("input").focus();
}
