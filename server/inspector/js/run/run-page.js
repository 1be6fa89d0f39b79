// A page about one run, under its header.

import { get, runPath } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { loader, problem } from "inspector/loading.js";
import { linkTo } from "inspector/place.js";
import { runHeader } from "inspector/run/run-header.js";

const POLL_MS = { new: 400, running: 400, waiting: 1500 };
// A run that has ended can still be retried, forked, erased or deleted.
const ENDED_POLL_MS = 3000;

/** `open(outline)` gives the view below the header. Its `show` is told of each later outline. */
export function runPage(place, page, open) {
  const element = html("div.run-page");
  let view;

  function show(outline) {
    if (view) view.show?.(outline);
    else element.append((view = open(outline)).element);
  }

  followRun(place, page, { element, show });
  return { element };
}

/**
 * Puts the run's header at the top of `element`, and gives `show` each new outline. `step` is for
 * `runActions`. The page is `active` until it is left, or until `fail` puts an error in its place.
 */
export function followRun(place, { signal, setTitle }, { element, show, step }) {
  const header = runHeader({ page: place.page, step, refresh: () => refresh() });
  const ending = new AbortController();
  const active = AbortSignal.any([signal, ending.signal]);
  let id = place.run;
  let seen;

  async function load() {
    const outline = await get(runPath(id, "/outline"));
    id = outline.run.id; // `last` or a prefix may come to mean another run
    if (seen !== (seen = JSON.stringify(outline)) && !active.aborted) {
      setTitle(outline.run.workflowName);
      header.show(outline);
      show(outline);
    }
    return POLL_MS[outline.run.status] ?? ENDED_POLL_MS;
  }

  function fail(error) {
    ending.abort();
    element.hidden = false;
    element.className = "failed-view";
    fill(element, problem(error), html("a", { href: linkTo({}) }, "All runs"));
  }

  const refresh = loader(active, load, fail);
  element.prepend(header.element);
  refresh();
  return { active, fail };
}
