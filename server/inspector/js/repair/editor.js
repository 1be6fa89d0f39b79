// One node's parameters. They stay text from the server's reply to the request that sends them
// back, so no number is rounded, and what the user has not touched keeps every character.

import { fill, html } from "inspector/dom.js";
import { jsonIn } from "inspector/repair/fields.js";
import { empty } from "inspector/widgets.js";

const MAX_ROWS = 18;

export function parameterEditor(node, onchange) {
  const element = html("div.stack");
  const original = objectOf(node.parameters);
  let parameters, whole;

  function reset() {
    parameters = node.parameters.map((each) => ({ ...each }));
    whole = null;
    const fields = parameters.map((each) => field(each.name, each, onchange));
    fill(element, fields.length ? fields : empty("It has no parameters."), footer());
  }

  /** This is also the way to add a parameter, or to remove one. */
  function editWhole() {
    whole = { text: objectOf(parameters), isJson: true };
    fill(element, field("Parameters", whole, onchange), footer());
  }

  function undo() {
    reset();
    onchange();
  }

  function footer() {
    return html(
      "div.wrap",
      !whole && html("button.quiet", { onclick: editWhole }, "Edit all as JSON"),
      html("button.quiet", { onclick: undo }, "Undo my changes"),
    );
  }

  const text = () => whole?.text ?? objectOf(parameters);

  function checkedText() {
    for (const each of whole ? [] : parameters) {
      if (each.isJson) jsonIn(each.text, `In ${node.name}, ${each.name}`);
    }
    return text();
  }

  reset();
  return { node, element, checkedText, isChanged: () => text() !== original };
}

function field(label, parameter, onchange) {
  const fit = () => (area.rows = Math.min(parameter.text.split("\n").length, MAX_ROWS));
  const area = html("textarea", {
    "aria-label": label,
    spellcheck: "false",
    autocapitalize: "off",
    oninput() {
      parameter.text = area.value;
      fit();
      onchange();
    },
  });
  area.value = parameter.text;
  fit();
  return html("label.field", html("span", label, parameter.isJson && html("small", "JSON")), area);
}

function objectOf(parameters) {
  const members = parameters.map(({ name, text, isJson }) => {
    const value = isJson ? text.replaceAll("\n", "\n  ") : JSON.stringify(text);
    return `  ${JSON.stringify(name)}: ${value}`;
  });
  return `{\n${members.join(",\n")}\n}`;
}
