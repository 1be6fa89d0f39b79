// What cannot be undone.

import { post, runPath } from "inspector/api.js";
import { confirmed, shown } from "inspector/dialog.js";
import { html } from "inspector/dom.js";
import { linkTo } from "inspector/place.js";
import { choice } from "inspector/repair/fields.js";

export function cancel({ run, options }) {
  return confirmed({
    title: "Cancel this run?",
    content: [
      html("p", "It stops, and so do its sub-workflows. What it has sent stays sent."),
      options.hearsCancel && [
        html("p", "Its Python code is told first, and may run more steps to clean up."),
        choice({ type: "checkbox", name: "force" }, "End it at once, without that"),
      ],
    ],
    verb: "Cancel the run",
    isDestructive: true,
    act: ({ force }) => post(runPath(run.id, "/cancel"), { force: Boolean(force) }),
  });
}

export async function erase({ run }) {
  const erasure = await confirmed({
    title: "Erase this run's data?",
    content: [
      html("p", "Its items, files, requests, replies and errors are deleted for good."),
      html("p", "Its steps and decisions stay. It can no longer be retried or forked."),
    ],
    verb: "Erase",
    isDestructive: true,
    act: () => post(runPath(run.id, "/erase")),
  });
  if (!erasure) return;
  if (erasure.copies.length) {
    const copy = ({ id, relation }) =>
      html("li", html("a.id", { href: linkTo({ run: id }) }, id), ` (${relation})`);
    await shown({
      title: "The run is erased",
      content: [
        html("p", "These runs may hold copies of its data, and have not been erased:"),
        html("ul.scrolling", erasure.copies.map(copy)),
      ],
    });
  }
  location.reload(); // so that no panel goes on showing the data
}
