// One run. Its place is {run, step, node, tab, at}: with no step it follows the run's end, and with
// no node it shows that of the step. `at` marks an item or a call on the tab.

import { runApi } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { graph } from "inspector/graph/graph.js";
import { loader, problem } from "inspector/loading.js";
import { momentPanels } from "inspector/run/moment.js";
import { nodePanel } from "inspector/run/node-panel.js";
import { linkTo, rewriteSoon } from "inspector/place.js";
import { runHeader } from "inspector/run/run-header.js";
import { slider } from "inspector/run/slider.js";

const POLL_MS = { new: 400, running: 400, waiting: 1500 };
// A run that has ended can still be retried, forked, erased or deleted.
const ENDED_POLL_MS = 3000;

export function runView(first, { signal, setTitle }) {
  let api = runApi(first.run);
  let place, outline, canvasKey, moment, momentKey;
  let revision = 0;

  const controls = {
    signal,
    get: (...asked) => api(...asked),
    link: (changes) => linkTo({ ...place, at: undefined, ...changes }),
    move(changes) {
      place = { ...place, at: undefined, ...changes };
      rewriteSoon(place);
      refresh();
    },
    /** On a narrow screen, the node's panel may be out of sight. */
    choose(node, changes) {
      controls.move({ node, ...changes });
      side.element.scrollIntoView({ block: "nearest", behavior: "smooth" });
    },
  };
  const header = runHeader({ page: "runs", step: () => place.step, refresh: () => follow() });
  const drawing = graph(controls);
  const steps = slider(controls);
  const panels = momentPanels(controls);
  const side = nodePanel(controls);
  const stage = html("div.stage.card", drawing.element, steps.element);
  const parts = [header.element, stage, panels.element, side.element];
  const element = html("div.run", { hidden: true }, parts);

  const ending = new AbortController();
  const active = AbortSignal.any([signal, ending.signal]);
  const follow = loader(active, loadOutline, fail);
  const redraw = loader(active, loadMoment, fail);

  async function loadOutline() {
    const fresh = await api("/outline");
    if (JSON.stringify(fresh) !== JSON.stringify(outline) && !active.aborted) {
      outline = fresh;
      revision += 1;
      setTitle(outline.run.workflowName);
      header.show(outline);
      // `last` or a prefix may come to mean another run.
      if (place.run !== outline.run.id) {
        api = runApi(outline.run.id);
        controls.move({ run: outline.run.id, at: place.at });
      }
      refresh();
    }
    return POLL_MS[fresh.run.status] ?? ENDED_POLL_MS;
  }

  async function loadMoment() {
    const { step } = place;
    const [key, isErased] = [`${step} ${revision}`, outline.run.erased];
    const nodeAt = ({ node, stack }) => place.node ?? node ?? stack[0]?.node;
    if (key !== momentKey) {
      const fresh = await api("/moment", { step });
      // An erasure can take the notes and the names of outputs with it.
      const version = `${fresh.version} ${isErased}`;
      if (version !== canvasKey) {
        const canvas = await api("/canvas", { step: fresh.step });
        element.hidden = false;
        drawing.draw(canvas, nodeAt(fresh));
        canvasKey = version;
      }
      if (JSON.stringify(fresh) !== JSON.stringify(moment)) panels.show(fresh);
      [moment, momentKey] = [fresh, key];
    }
    const node = nodeAt(moment);
    drawing.show(moment, node);
    side.show({
      node,
      step,
      tab: place.tab,
      isChosen: Boolean(place.node),
      at: place.at,
      isRunning: outline.run.status === "running",
      isErased,
      revision,
    });
    element.classList.toggle("has-choice", Boolean(place.node));
    element.dataset.step = moment.step;
  }

  function refresh() {
    if (!outline) return;
    if (place.step > outline.run.steps) {
      controls.move({ step: outline.run.steps });
      return;
    }
    steps.show(place.step, outline);
    redraw();
  }

  function fail(error) {
    ending.abort();
    element.hidden = false;
    element.className = "failed-view";
    fill(element, problem(error), html("a", { href: linkTo({}) }, "All runs"));
  }

  function goTo({ run, step, node, tab, at }) {
    place = { run, node, tab };
    if (/^\d+$/.test(step)) place.step = Number(step);
    if (/^\d+$/.test(at)) place.at = Number(at);
    refresh();
  }

  goTo(first);
  follow();
  const isAt = ({ page, run }) => page === "runs" && run === place.run && !active.aborted;
  return { element, goTo, isAt };
}
