// One run. Its place is {run, step, node, tab}: with no step it follows the run's end, and with no
// node it shows that of the step.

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

export function runView(first, { signal, setTitle }) {
  let api = runApi(first.run);
  let place, outline, canvas, moment, momentKey;

  const controls = {
    signal,
    get: (...asked) => api(...asked),
    link: (changes) => linkTo({ ...place, ...changes }),
    move(changes) {
      place = { ...place, ...changes };
      rewriteSoon(place);
      refresh();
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
      setTitle(outline.run.workflowName);
      header.show(outline);
      // `last` or a prefix may come to mean another run.
      if (place.run !== outline.run.id) {
        api = runApi(outline.run.id);
        controls.move({ run: outline.run.id });
      }
      refresh();
    }
    return POLL_MS[fresh.run.status];
  }

  async function loadMoment() {
    const { step } = place;
    const isPast = step !== undefined && step < outline.run.steps;
    const key = isPast ? `${step}` : `${step} ${outline.seq}`;
    if (key !== momentKey) {
      const fresh = await api("/moment", { step });
      if (fresh.version !== canvas?.version) {
        canvas = await api("/canvas", { step: fresh.step });
        element.hidden = false;
        drawing.draw(canvas);
      }
      [moment, momentKey] = [fresh, key];
      panels.show(moment);
    }
    const node = place.node ?? moment.node ?? moment.stack[0]?.node;
    drawing.show(moment, node);
    side.show({
      node,
      step,
      tab: place.tab,
      isChosen: Boolean(place.node),
      status: moment.status,
      key,
    });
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

  function goTo({ run, step, node, tab }) {
    place = { run, node, tab };
    if (/^\d+$/.test(step)) place.step = Number(step);
    refresh();
  }

  goTo(first);
  follow();
  const isAt = ({ page, run }) => page === "runs" && run === place.run && !active.aborted;
  return { element, goTo, isAt };
}
