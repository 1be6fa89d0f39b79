// The drawing of one node or connection. Its text is placed later, by labels.js.

import { printable, svg } from "inspector/dom.js";
import { typeName } from "inspector/format.js";
import { GLYPH_ROOM, along, routeOf } from "inspector/graph/geometry.js";
import { glyphOf } from "inspector/graph/glyphs.js";
import { caption, nameLabel } from "inspector/graph/labels.js";
import { lettersOf } from "inspector/graph/wrapping.js";

const GLYPH_SIDE = 24;

export function drawNode(box, { choose, onfocus }) {
  const { node, x, y, width, height, isSub, isWide } = box;
  const rx = isSub ? height / 2 : 18;
  const scale = isSub ? 1.3 : 1.7;
  const half = (GLYPH_SIDE * scale) / 2;
  const element = svg(
    "g.node",
    {
      transform: `translate(${x} ${y})`,
      role: "button",
      tabindex: 0,
      "aria-label": printable(node.name),
      onclick: choose,
      onfocus,
      onkeydown: (event) => ["Enter", " "].includes(event.key) && choose(),
    },
    svg("title", `${node.name} (${typeName(node.type)})`),
    svg("rect.halo", { x: -7, y: -7, width: width + 14, height: height + 14, rx: rx + 7 }),
    svg("rect.box", { width, height, rx }),
    svg("path.glyph", {
      d: glyphOf(node.type),
      transform: `translate(${(isWide ? GLYPH_ROOM + 8 : width) / 2 - half} ${height / 2 - half}) scale(${scale})`,
    }),
    ports(box),
  );
  const name = nameLabel(box, choose);
  const badge = caption("text.badge", [[x + width + 6, y - 4, -1]], { anchor: 1 });
  for (const each of [element, name.element]) each.classList.toggle("disabled", node.disabled);
  return { box, element, name, badge, outputs: isSub ? [] : outputNames(box) };
}

function ports({ node, width, height, isSub, sockets }) {
  const port = (cx, cy) => svg("circle.port", { cx, cy, r: 5 });
  const below = sockets.map((_, n) => port(along(width, n, sockets.length), height));
  if (isSub) return [port(width / 2, 0), below];
  const side = (x, length) => Array.from({ length }, (_, n) => port(x, along(height, n, length)));
  return [side(0, node.inputs), side(width, node.outputs.length), below];
}

function outputNames({ node, x, y, width, height }) {
  return node.outputs.map((name, n) => {
    const spot = [x + width + 6, y + along(height, n, node.outputs.length) - 1, -1];
    const letters = lettersOf(name.replace(/^output (?=\d+$)/, ""));
    return { ...caption("text.port-name", [spot]), letters };
  });
}

export function drawWire(connection, boxes) {
  const { kind, source, target } = connection;
  const { path, x, y } = routeOf(connection, boxes.get(source), boxes.get(target));
  const spots = [-0.5, 0.1, -1.1].map((shift) => [x, y, shift]);
  const label = caption("text", spots, { anchor: 0.5 });
  if (kind !== "main" && kind !== "request") {
    label.letters = lettersOf(typeName(kind.replace(/^ai_/, "")));
  }
  const element = svg(
    kind === "main" ? "g.wire" : "g.wire.attachment",
    svg("path", { d: path }),
    label.element,
  );
  return { connection, element, label };
}
