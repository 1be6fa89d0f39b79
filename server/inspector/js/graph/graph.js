// The workflow at its canvas positions, coloured by how each node stands at a step.

import { fill, html, printable, svg } from "inspector/dom.js";
import { number, typeName } from "inspector/format.js";
import { along, boundsOf, boxesOf, routeOf } from "inspector/graph/geometry.js";
import { glyphOf } from "inspector/graph/glyphs.js";
import { viewport } from "inspector/graph/viewport.js";
import { button } from "inspector/widgets.js";

const GLYPH_SIDE = 24;
const LABEL_LENGTH = 20;
const ZOOM_FACTOR = 1.3;
const STATES = {
  ran: "ran",
  current: "under way",
  stacked: "on the stack",
  deferred: "waits its turn",
  parked: "waits for input",
  failed: "failed",
};

export function graph({ move, signal }) {
  const layer = svg("g");
  const surface = svg("svg.surface", { role: "group", "aria-label": "Workflow" }, layer);
  const view = viewport(surface, layer, signal);
  let nodes = [];
  let wires = [];
  let revealed;

  function draw(canvas) {
    const boxes = boxesOf(canvas);
    nodes = [...boxes.values()].map((box) => drawNode(box, () => move({ node: box.node.name })));
    wires = canvas.connections.map((each) => drawWire(each, boxes));
    fill(
      layer,
      [...wires, ...nodes].map((each) => each.element),
    );
    view.fit(boundsOf(boxes));
  }

  function show(moment, chosen) {
    const ran = new Map(moment.ran.map((each) => [each.node, each]));
    for (const { box, element, badge } of nodes) {
      const { name } = box.node;
      const runs = ran.get(name)?.runs ?? 0;
      element.dataset.state = stateOf(name, ran.get(name), moment);
      element.classList.toggle("stepped", name === moment.node);
      element.setAttribute("aria-pressed", name === chosen);
      fill(badge, runs > 1 && `×${number(runs)}`);
      if (name === chosen && revealed !== chosen) view.reveal(box);
    }
    revealed = chosen;
    for (const { connection, element, label } of wires) {
      const source = ran.get(connection.source);
      const isMain = connection.kind === "main";
      const items = isMain ? source?.items[connection.output] : source?.runs;
      const isFresh = source?.lastStep === moment.step && source.lastItems[connection.output] > 0;
      element.dataset.state = isFresh ? "fresh" : items ? "taken" : "idle";
      if (isMain) fill(label, items ? number(items) : null);
    }
  }

  const element = html(
    "div.graph",
    surface,
    html(
      "ul.legend",
      Object.entries(STATES).map(([state, text]) => html("li", { "data-state": state }, text)),
    ),
    html(
      "div.zoom",
      button("", "Zoom out", "−", () => view.zoom(1 / ZOOM_FACTOR)),
      button("", "Zoom in", "+", () => view.zoom(ZOOM_FACTOR)),
      html("button", { onclick: () => view.fit() }, "Fit"),
    ),
  );
  return { element, draw, show };
}

function stateOf(name, standing, moment) {
  if (standing?.failed && standing.lastStep === moment.step) return "failed";
  if (Object.hasOwn(moment.requestedCounts, name)) return "current";
  const open = moment.open.find((each) => each.node === name);
  if (open) return open.failed ? "failed" : "current";
  if (moment.deferred.some((each) => each.node === name)) return "deferred";
  if (moment.stacked.includes(name)) return "stacked";
  if (moment.waiting.some((join) => join.node === name)) return "parked";
  if (standing) return standing.failed ? "failed" : "ran";
  return "idle";
}

function drawNode(box, choose) {
  const { node, x, y, width, height, isSub, sockets } = box;
  const rx = isSub ? height / 2 : 18;
  const scale = isSub ? 1.3 : 1.7;
  const half = (GLYPH_SIDE * scale) / 2;
  // Connections arrive under a node with sub-nodes, so its name goes inside.
  const isWide = sockets.length > 0 && !isSub;
  const lines = wrapped(node.name, isWide ? LABEL_LENGTH - 6 : LABEL_LENGTH);
  const [textX, textY] = isWide
    ? [142, height / 2 + 16 - 10 * lines.length]
    : [width / 2, height + 26];
  const badge = svg("text.badge", { x: width - 2, y: -10 });
  const element = svg(
    node.disabled ? "g.node.disabled" : "g.node",
    {
      transform: `translate(${x} ${y})`,
      role: "button",
      tabindex: 0,
      "aria-label": printable(node.name),
      onclick: choose,
      onkeydown: (event) => ["Enter", " "].includes(event.key) && choose(),
    },
    svg("title", `${node.name} (${typeName(node.type)})`),
    svg("rect.halo", { x: -7, y: -7, width: width + 14, height: height + 14, rx: rx + 7 }),
    svg("rect.box", { width, height, rx }),
    svg("path.glyph", {
      d: glyphOf(node.type),
      transform: `translate(${(isWide ? 44 : width / 2) - half} ${height / 2 - half}) scale(${scale})`,
    }),
    lines.map((line, n) =>
      svg(isWide ? "text.label.inside" : "text.label", { x: textX, y: textY + 20 * n }, line),
    ),
    ports(box),
    badge,
  );
  return { box, element, badge };
}

function ports({ node, width, height, isSub, sockets }) {
  const port = (cx, cy) => svg("circle.port", { cx, cy, r: 5 });
  const below = sockets.map((_, n) => port(along(width, n, sockets.length), height));
  if (isSub) return [port(width / 2, 0), below];
  const inputs = Array.from({ length: node.inputs }, (_, n) => along(height, n, node.inputs));
  const outputs = node.outputs.map((name, n) => {
    const y = along(height, n, node.outputs.length);
    const text = name.replace("output ", "");
    return [port(width, y), name && svg("text.port-name", { x: width + 9, y: y - 7 }, text)];
  });
  return [inputs.map((y) => port(0, y)), outputs, below];
}

function drawWire(connection, boxes) {
  const { kind, source, target } = connection;
  const { path, x, y } = routeOf(connection, boxes.get(source), boxes.get(target));
  const isNamed = kind !== "main" && kind !== "request";
  const label = svg("text", { x, y }, isNamed && typeName(kind.replace(/^ai_/, "")));
  const element = svg(
    kind === "main" ? "g.wire" : "g.wire.attachment",
    svg("path", { d: path }),
    label,
  );
  return { connection, element, label };
}

/** At most two lines. The whole name is in the node's tooltip. */
function wrapped(name, length) {
  const lines =
    printable(name).match(new RegExp(`.{1,${length}}(?=\\s|$)|\\S{${length}}`, "gu")) ?? [];
  return lines.length > 2 ? [lines[0], `${lines[1]}…`] : lines;
}
