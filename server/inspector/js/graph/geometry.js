// Where nodes, ports and connections are drawn. A node's position is its top left corner, as in n8n.

export const SIDE = 96;
export const SUB_SIDE = 72;
/** In a wide node, whose name is inside it. */
export const GLYPH_ROOM = 76;

const PORT_GAP = 32;
const STUB = 28;
const CORNER = 16;
const BELOW_LABELS = 62;
const MARGIN = { x: 56, top: 8, bottom: 40 };

/** Each node's box, by name. */
export function boxesOf({ nodes, connections }) {
  const attached = connections.filter((each) => each.kind !== "main");
  const main = connections.filter((each) => each.kind === "main");
  const inFlow = new Set(main.flatMap((each) => [each.source, each.target]));
  const boxes = new Map();
  const taken = new Set();
  for (const node of nodes) {
    const isSub = !inFlow.has(node.name) && attached.some((each) => each.source === node.name);
    const kinds = attached.filter((each) => each.target === node.name).map((each) => each.kind);
    const ports = Math.max(node.inputs, node.outputs.length);
    const y = node.position[1];
    let x = node.position[0];
    // Files that no editor has saved often leave all their nodes in one place.
    while (taken.has(`${x} ${y}`)) x += 2 * SIDE + PORT_GAP;
    taken.add(`${x} ${y}`);
    const sockets = [...new Set(kinds)];
    const isWide = !isSub && sockets.length > 0;
    const width = isSub ? SUB_SIDE : isWide ? 2 * SIDE + PORT_GAP : SIDE;
    const height = isSub ? SUB_SIDE : Math.max(SIDE, (ports + 1) * PORT_GAP);
    boxes.set(node.name, { node, x, y, width, height, isSub, isWide, sockets });
  }
  return boxes;
}

export function boundsOf(all) {
  const x = Math.min(...all.map((box) => box.x)) - MARGIN.x;
  const y = Math.min(...all.map((box) => box.y)) - MARGIN.top;
  const right = Math.max(...all.map((box) => box.x + box.width)) + MARGIN.x;
  const bottom = Math.max(...all.map((box) => box.y + box.height)) + MARGIN.bottom;
  return { x, y, width: right - x, height: bottom - y };
}

/** How far along a side of that length one of so many ports is. */
export function along(length, index, count) {
  return (length * (index + 1)) / (count + 1);
}

/** Its path, and where its label goes. */
export function routeOf(connection, source, target) {
  if (connection.kind !== "main") return attachment(connection, source, target);
  const x1 = source.x + source.width;
  const y1 = source.y + along(source.height, connection.output, source.node.outputs.length);
  const x2 = target.x;
  const y2 = target.y + along(target.height, connection.input, target.node.inputs);
  if (x2 >= x1) {
    const pull = Math.max((x2 - x1) / 2, STUB);
    const path = `M${x1},${y1} C${x1 + pull},${y1} ${x2 - pull},${y2} ${x2},${y2}`;
    return { path, x: (x1 + x2) / 2, y: (y1 + y2) / 2 };
  }

  // Backwards: through the gap between the two if there is one, and otherwise under both.
  const [upper, lower] = source.y < target.y ? [source, target] : [target, source];
  const under = (box) => box.y + box.height + BELOW_LABELS;
  const hasGap = under(upper) + CORNER < lower.y;
  const y = hasGap ? under(upper) : Math.max(under(upper), under(lower));
  const corners = [
    [x1 + STUB, y1],
    [x1 + STUB, y],
    [x2 - STUB, y],
    [x2 - STUB, y2],
  ];
  return { path: rounded([[x1, y1], ...corners, [x2, y2]]), x: (x1 + x2) / 2, y };
}

function attachment({ kind }, source, target) {
  const { sockets } = target;
  const [x1, y1] = [source.x + source.width / 2, source.y];
  const x2 = target.x + along(target.width, sockets.indexOf(kind), sockets.length);
  const y2 = target.y + target.height;
  const pull = Math.max((y1 - y2) / 2, STUB);
  const path = `M${x1},${y1} C${x1},${y1 - pull} ${x2},${y2 + pull} ${x2},${y2}`;
  return { path, x: (x1 + x2) / 2, y: (y1 + y2) / 2 };
}

function rounded(points) {
  const towards = ([x, y], [otherX, otherY]) =>
    `${x + Math.sign(otherX - x) * CORNER},${y + Math.sign(otherY - y) * CORNER}`;
  const bends = points
    .slice(1, -1)
    .map((at, n) => `L${towards(at, points[n])} Q${at} ${towards(at, points[n + 2])}`);
  return `M${points[0]} ${bends.join(" ")} L${points.at(-1)}`;
}
