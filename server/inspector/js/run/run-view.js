// One run. Its place is {run, step, node, tab, at}: with no step it follows the run's end, and with
// no node it shows that of the step. `at` marks an item or a call on the tab.

import { get, runPath } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { graph } from "inspector/graph/graph.js";
import { loader } from "inspector/loading.js";
import { momentPanels } from "inspector/run/moment.js";
import { nodePanel } from "inspector/run/node-panel.js";
import { linkTo, rewriteSoon } from "inspector/place.js";
import { followRun } from "inspector/run/run-page.js";
import { slider } from "inspector/run/slider.js";

export function runView(first, page) {
  let place, outline, canvasKey, moment, momentKey;
  let revision = 0;

  const controls = {
    signal: page.signal,
    get: (path, ...rest) => get(runPath(place.run, path), ...rest),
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
  const drawing = graph(controls);
  const steps = slider(controls);
  const panels = momentPanels(controls);
  const side = nodePanel(controls);
  const stage = html("div.stage.card", drawing.element, steps.element);
  const element = html("div.run", { hidden: true }, stage, panels.element, side.element);
  const { active, fail } = followRun(first, page, { element, show, step: () => place.step });
  const redraw = loader(active, loadMoment, fail);

  function show(fresh) {
    outline = fresh;
    revision += 1;
    // `last` or a prefix may come to mean another run.
    if (place.run !== outline.run.id) controls.move({ run: outline.run.id, at: place.at });
    refresh();
  }

  async function loadMoment() {
    const { step } = place;
    const [key, isErased] = [`${step} ${revision}`, outline.run.erased];
    const nodeAt = ({ node, stack }) => place.node ?? node ?? stack[0]?.node;
    if (key !== momentKey) {
      const fresh = await controls.get("/moment", { step });
      // An erasure can take the notes and the names of outputs with it.
      const version = `${fresh.version} ${isErased}`;
      if (version !== canvasKey) {
        const canvas = await controls.get("/canvas", { step: fresh.step });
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

  function goTo({ run, step, node, tab, at }) {
    place = { run, node, tab };
    if (/^\d+$/.test(step)) place.step = Number(step);
    if (/^\d+$/.test(at)) place.at = Number(at);
    refresh();
  }

  goTo(first);
  const isAt = (other) => other.page === "runs" && other.run === place.run && !active.aborted;
  return { element, goTo, isAt };
}
