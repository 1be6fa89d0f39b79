// What a rehearsal has found, in the words of `stepfold rehearse`.

import { html } from "inspector/dom.js";
import { counted } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { disclosure } from "inspector/widgets.js";

export function rehearsalReport({ changes, own, others }) {
  const told = changes.length ? `You have ${changes.join("; ")}.` : "Nothing has changed.";
  return [
    html("p.hint", told),
    html(
      "section.stack",
      { "aria-label": "This run" },
      html("h3", "This run"),
      own.length ? differences(own) : html("p.remark", { "data-status": "held" }, "It is the same."),
    ),
    html(
      "section.stack",
      { "aria-label": "Recent runs" },
      html("h3", "Recent runs"),
      html("p", others?.tally ?? "The workflow has no other runs."),
      others?.groups.map(group),
      others?.remarks.map((text) => html("p.hint", text)),
    ),
  ];
}

function group({ size, run, differences: found }) {
  // In another tab, since this one holds the user's edits.
  const link = html("a.id", { href: linkTo({ run }), target: "_blank" }, run);
  const heading = html("h4", size > 1 ? `In ${counted(size, "run")}, such as ` : "In ", link);
  return html("div", heading, differences(found));
}

function differences(found) {
  const difference = ({ text, changes, request }) =>
    html(
      "li",
      html("p", text),
      changes.length > 0 && html("pre", changes.join("\n")),
      request && disclosure("The whole request", () => html("pre", request)),
    );
  return html("ul.differences", found.map(difference));
}
