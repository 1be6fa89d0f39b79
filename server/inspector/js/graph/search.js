// Finds a node by its name or its type, and a note by its text.

import { fill, html } from "inspector/dom.js";
import { number } from "inspector/format.js";

const MAX_LISTED = 100;
const STRIDES = { ArrowDown: 1, ArrowUp: -1 };

/** `entries()` gives all that can be found, each as `{title, kind, text, state, pick}`. */
export function search(entries) {
  let found = [];
  let active = 0;

  const list = html("ul.card", {
    id: "found-nodes",
    role: "listbox",
    hidden: true,
    // The field would lose the focus, and so close the list, before the click arrives.
    onmousedown: (event) => event.preventDefault(),
  });
  const field = html("input", {
    type: "search",
    role: "combobox",
    placeholder: "Find a node",
    "aria-label": "Find a node",
    "aria-controls": list.id,
    "aria-expanded": "false",
    autocomplete: "off",
    oninput: look,
    onfocus: look,
    onblur: () => setOpen(false),
    onkeydown,
  });

  function setOpen(isOpen) {
    list.hidden = !isOpen;
    field.ariaExpanded = String(isOpen);
  }

  function look() {
    const asked = field.value.trim().toLowerCase();
    const words = asked.split(/\s+/);
    const rank = ({ title }) => 2 - (title.toLowerCase() === asked) - title.toLowerCase().includes(asked);
    const all = entries()
      .filter(({ text }) => words.every((word) => text.toLowerCase().includes(word)))
      .sort((a, b) => rank(a) - rank(b));
    found = all.slice(0, MAX_LISTED);
    const more = all.length - found.length;
    fill(
      list,
      found.map(option),
      !all.length && html("li.empty", "Nothing matches."),
      more > 0 && html("li.empty", `and ${number(more)} more`),
    );
    setOpen(true);
    activate(0);
  }

  function option(entry, n) {
    return html(
      "li",
      { id: `found-${n}`, role: "option", "data-state": entry.state, onclick: () => pick(entry) },
      html("span", entry.title),
      html("span.count", entry.kind),
    );
  }

  function activate(wanted) {
    if (!found.length) return field.removeAttribute("aria-activedescendant");
    active = (wanted + found.length) % found.length;
    found.forEach((_, n) => (list.children[n].ariaSelected = String(n === active)));
    field.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function pick(entry) {
    field.value = "";
    field.blur();
    entry.pick();
  }

  function onkeydown(event) {
    if (event.key in STRIDES) activate(active + STRIDES[event.key]);
    else if (event.key === "Enter" && found.length) pick(found[active]);
    else if (event.key === "Escape") field.blur();
    else return;
    event.preventDefault();
  }

  return html("div.find", field, list);
}
