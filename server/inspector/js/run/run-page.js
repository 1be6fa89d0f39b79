// A page about one run, under its header.

import { get, runPath } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { loader, problem } from "inspector/loading.js";
import { linkTo } from "inspector/place.js";
import { runHeader } from "inspector/run/run-header.js";

const POLL_MS = 1000;
const FINISHED_POLL_MS = 5000;

/** `open(outline)` gives the view below the header. Its `show` is told of each later outline. */
export function runPage(place, { signal, setTitle }, open) {
  const header = runHeader({ page: place.page, refresh: () => refresh() });
  const element = html("div.run-page", header.element);
  let id = place.run;
  let view, seen;

  async function load() {
    const outline = await get(runPath(id, "/outline"));
    id = outline.run.id; // `last` or a prefix may come to mean another run
    if (seen !== (seen = JSON.stringify(outline)) && !signal.aborted) {
      setTitle(outline.run.workflowName);
      header.show(outline);
      if (view) view.show?.(outline);
      else element.append((view = open(outline)).element);
    }
    return outline.run.stoppedAt ? FINISHED_POLL_MS : POLL_MS;
  }

  function fail(error) {
    element.className = "failed-view";
    fill(element, problem(error), html("a", { href: linkTo({}) }, "All runs"));
  }

  const refresh = loader(signal, load, fail);
  refresh();
  return { element };
}
