// What the dialogs of repairs ask.

import { get, runPath, typedJson } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { counted } from "inspector/format.js";
import { later } from "inspector/loading.js";

const CHANGES_SHOWN = 5;

/** A radio button or a checkbox, with a line that explains it. */
export function choice(attributes, title, hint) {
  return html(
    "label.choice",
    html("input", { type: "radio", ...attributes }),
    html("span", title, hint && html("small", hint)),
  );
}

export function choices(legend, ...content) {
  return html("fieldset.choices", html("legend", legend), content);
}

export function jsonField(name, label, placeholder) {
  const field = html("textarea", { name, placeholder, rows: 5, spellcheck: "false" });
  return html("label.field", label, field);
}

export function jsonIn(text, what) {
  try {
    return typedJson(text);
  } catch (error) {
    throw new Error(`${what} is not JSON. ${error.message}`, { cause: error });
  }
}

/** It asks only if the deployed version is another. The field `deployed` is then empty or set. */
export function versionChoice(run, onchange) {
  return later(async () => {
    const { version, changes } = await get(runPath(run.id, "/deployed"));
    const more = changes.length - CHANGES_SHOWN;
    const told = [...changes.slice(0, CHANGES_SHOWN), more > 0 && counted(more, "more change")];
    return (
      changes.length > 0 &&
      choices(
        "Version of the workflow",
        choice({ name: "deployed", value: "", checked: true, onchange }, "The run's own"),
        choice(
          { name: "deployed", value: "yes", onchange },
          `Version ${version}, which is deployed`,
          `It has ${told.filter(Boolean).join("; ")}.`,
        ),
      )
    );
  });
}
