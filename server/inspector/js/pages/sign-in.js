import { session } from "inspector/api.js";
import { html } from "inspector/dom.js";

export function signIn(isRefused, onToken) {
  const field = html("input", {
    id: "token",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    title: "ASCII characters, without spaces",
    pattern: "\\s*[!-~]+\\s*",
  });

  function onsubmit(event) {
    event.preventDefault();
    session.begin(field.value.trim());
    onToken();
  }

  const element = html(
    "form.sign-in.card",
    { onsubmit },
    html("h1", "Sign in"),
    html(
      "p",
      html("code", "stepfold token"),
      " prints a server's token. ",
      html("code", "stepfold inspect"),
      " prints a URL that has its own. The token is kept in this browser until you forget it.",
    ),
    isRefused && html("p.problem", { role: "alert" }, "The server refused that token."),
    html("label", { for: "token" }, "Token"),
    field,
    html("button.primary", "Open"),
  );
  return { element };
}
