// The workflow at its canvas positions, coloured by how each node stands at a step.

import { fill, html, svg } from "inspector/dom.js";
import { number, typeName } from "inspector/format.js";
import { boundsOf, boxesOf } from "inspector/graph/geometry.js";
import { arrange, textSize } from "inspector/graph/labels.js";
import { drawNote, noteReader, titleOf } from "inspector/graph/notes.js";
import { search } from "inspector/graph/search.js";
import { drawNode, drawWire } from "inspector/graph/shapes.js";
import { READABLE_SCALE, viewport } from "inspector/graph/viewport.js";
import { button } from "inspector/widgets.js";

const ZOOM_FACTOR = 1.3;
// Below this scale, counts and the names of outputs would only crowd the picture.
const MIN_CAPTION_SCALE = 0.25;
const STATES = {
  ran: "ran",
  current: "under way",
  stacked: "on the stack",
  deferred: "waits its turn",
  parked: "waits for input",
  failed: "failed",
  stopped: "cut short",
  unknown: "may have been used",
};

/** How an open step stands. One that was open when its run ended will never end. */
export function openState(step, { status }) {
  if (step.failed) return "failed";
  return ["success", "error", "canceled"].includes(status) ? "stopped" : "current";
}

export function graph({ move, choose, signal }) {
  const layer = svg("g");
  const surface = svg("svg.surface", { role: "group", "aria-label": "Workflow" }, layer);
  const view = viewport(surface, layer, { onScale, signal });
  const reader = noteReader();
  const legend = html("ul.legend");
  let [nodes, wires, notes] = [[], [], []];
  let scale = 1;
  let bounds, chosen, arranged;

  /** A graph that is too large to be read whole opens at the node named `first`. */
  function draw(canvas, first) {
    const boxes = boxesOf(canvas);
    nodes = [...boxes.values()].map((box) =>
      drawNode(box, {
        choose: () => choose(box.node.name),
        onfocus: ({ target }) => target.matches(":focus-visible") && view.reveal(box),
      }),
    );
    wires = canvas.connections.map((each) => drawWire(each, boxes));
    notes = canvas.notes.map((each) => drawNote(each, reader.read));
    notes.sort((a, b) => b.box.width * b.box.height - a.box.width * a.box.height);
    const texts = nodes.flatMap(({ name, badge, outputs }) => [name, badge, ...outputs]);
    const all = [...notes, ...wires, ...nodes, ...notes.map(({ title }) => title), ...texts];
    fill(layer).append(...all.map((each) => each.element));
    reader.close();
    arranged = null;
    bounds = boundsOf([...nodes, ...notes].map(({ box }) => box));
    view.open(bounds, boxes.get(first));
  }

  function onScale(changed) {
    scale = changed;
    layer.style.setProperty("--scale", scale);
    const [size, isFar] = [textSize(scale), scale < READABLE_SCALE];
    const hasCaptions = scale >= MIN_CAPTION_SCALE;
    const level = `${size} ${isFar} ${hasCaptions}`;
    if (level === arranged) return;
    arranged = level;
    surface.classList.toggle("far", isFar);
    const captions = [
      ...nodes.flatMap(({ badge, outputs }) => [...outputs, badge]),
      ...wires.map(({ label }) => label),
    ];
    if (!hasCaptions) for (const each of captions) fill(each.element);
    arrange(size, {
      bounds,
      names: nodes.map(({ name }) => name),
      chosen: nodes.find(({ box }) => box.node.name === chosen)?.name,
      headings: isFar ? notes.map(({ title }) => title) : [],
      captions: hasCaptions ? captions : [],
    });
  }

  function show(moment, wanted) {
    const ran = new Map(moment.ran.map((each) => [each.node, each]));
    const used = new Map(moment.used.map(({ node, runs }) => [node, runs]));
    const runsOf = (name) => (ran.get(name)?.runs ?? 0) + (used.get(name) ?? 0);
    for (const { box, element, name: label, badge } of nodes) {
      const { name } = box.node;
      const state = stateOf(name, ran.get(name), used.get(name), moment);
      for (const each of [element, label.element, badge.element]) {
        each.dataset.state = state;
        each.classList.toggle("stepped", name === moment.node);
      }
      element.setAttribute("aria-pressed", name === wanted);
      badge.letters = runsOf(name) > 1 ? [...`×${number(runsOf(name))}`] : [];
      if (name === wanted && chosen !== wanted) view.reveal(box);
    }
    for (const { connection, element, label } of wires) {
      const source = ran.get(connection.source);
      const isMain = connection.kind === "main";
      const items = isMain ? source?.items[connection.output] : runsOf(connection.source);
      const isFresh = source?.lastStep === moment.step && source.lastItems[connection.output] > 0;
      element.dataset.state = isFresh ? "fresh" : items ? "taken" : "idle";
      if (isMain) label.letters = items ? [...number(items)] : [];
    }
    const present = new Set(nodes.map(({ element }) => element.dataset.state));
    const explained = Object.entries(STATES).filter(([state]) => present.has(state));
    fill(
      legend,
      explained.map(([state, text]) => html("li", { "data-state": state }, text)),
    );
    [chosen, arranged] = [wanted, null];
    onScale(scale);
  }

  const findable = () => [
    ...nodes.map(({ box, element }) => {
      const [title, kind] = [box.node.name, typeName(box.node.type)];
      function pick() {
        view.focus(box);
        move({ node: title });
      }
      return { title, kind, text: `${title} ${kind}`, state: element.dataset.state, pick };
    }),
    ...notes
      .filter(({ note }) => note.text.trim())
      .map(({ note, box }) => {
        function pick() {
          view.focus(box);
          reader.read(note);
        }
        return { title: titleOf(note), kind: "note", text: note.text, state: "idle", pick };
      }),
  ];

  const enlarge = html("button.enlarge", { onclick: () => setEnlarged(!isEnlarged()) });
  const isEnlarged = () => element.classList.contains("enlarged");

  function setEnlarged(isWanted) {
    element.classList.toggle("enlarged", isWanted);
    fill(enlarge, isWanted ? "Shrink" : "Enlarge");
  }

  function onKey(event) {
    if (event.key !== "Escape" || event.defaultPrevented || event.target.closest("dialog")) return;
    if (reader.element.hidden) setEnlarged(false);
    reader.close();
  }

  const element = html(
    "div.graph",
    html("div.tools", search(findable), enlarge),
    surface,
    legend,
    html(
      "div.zoom",
      button("Zoom out", "−", () => view.zoom(1 / ZOOM_FACTOR)),
      button("Zoom in", "+", () => view.zoom(ZOOM_FACTOR)),
      html("button", { onclick: view.fit }, "Fit"),
    ),
    reader.element,
  );
  setEnlarged(false);
  document.addEventListener("keydown", onKey, { signal });
  return { element, draw, show };
}

function stateOf(name, standing, uses, moment) {
  if (standing?.failed && standing.lastStep === moment.step) return "failed";
  if (Object.hasOwn(moment.requestedCounts, name)) return openState({}, moment);
  const open = moment.open.find((each) => each.node === name);
  if (open) return openState(open, moment);
  if (moment.deferred.some((each) => each.node === name)) return "deferred";
  if (moment.stacked.includes(name)) return "stacked";
  if (moment.waiting.some((join) => join.node === name)) return "parked";
  if (standing) return standing.failed ? "failed" : "ran";
  if (uses === undefined) return "idle";
  return uses ? "ran" : "unknown";
}
