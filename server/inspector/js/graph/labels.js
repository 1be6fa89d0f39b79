// Places the graph's text, so that at any zoom it can be read and none of it is printed over other
// text or over a node. Text shrinks with the graph only down to a size that is still legible. From
// there on it needs ever more of the canvas, and what finds no room is cut short or left out.

import { fill, svg } from "inspector/dom.js";
import { GLYPH_ROOM } from "inspector/graph/geometry.js";
import { lettersOf, wrapped } from "inspector/graph/wrapping.js";

const USUAL_SIZE = 17;
const MIN_SIZE_PX = 11.5;
// The text is placed anew each time that the zoom has changed by this factor.
const LEVEL = 1.12;
const CAPTION_SHARE = 0.87;

// In em
const LINE = 1.22;
const GAP = 0.3;
const NARROW = 4.5;
const MIDDLING = 7.5;
const WIDE = 12;

/** The size of names at that scale, in the units of the canvas. */
export function textSize(scale) {
  const level = LEVEL ** Math.floor(Math.log(scale) / Math.log(LEVEL));
  return Math.max(USUAL_SIZE, MIN_SIZE_PX / level);
}

export function nameLabel(box, onclick) {
  const element = svg("text.label", { onclick, "aria-hidden": "true" });
  return { box, element, letters: lettersOf(box.node.name) };
}

/**
 * One line of smaller text, which is put at the first of its `spots` that is free. A spot is where
 * the line begins, or with an `anchor` of 0.5 its middle, then its top, and a shift down in lines.
 */
export function caption(selector, spots, { anchor = 0, maxWidth = Infinity } = {}) {
  return { element: svg(selector), spots, anchor, maxWidth, letters: [] };
}

/** The `chosen` name comes first. The `headings` come before names that need more than their share. */
export function arrange(size, { bounds, names, chosen, headings, captions }) {
  const taken = occupancy(size * WIDE);
  for (const { box } of names) taken.add(box);
  const shares = new Map(names.map((each) => [each, shareOf(each.box, size, taken)]));
  const left = new Set(names);

  function settle(name, forms, mayCover = false) {
    for (const [width, lines, mustBeWhole] of forms) {
      // From afar, lines are so short that ordinary words would be broken.
      const text = wrapped(name.letters, width, lines, size === USUAL_SIZE);
      if (mustBeWhole && !text.isWhole) continue;
      const places = placesFor(name.box, text, size, bounds);
      const place = places.find((each) => mayCover || taken.isFree(each));
      if (!place) continue;
      taken.add(place);
      return put(name, text, place, false);
    }
  }

  function put(name, text, place, isInside) {
    name.element.classList.toggle("inside", isInside);
    write(name.element, text, place, size);
    left.delete(name);
  }

  for (const name of names.filter(({ box }) => box.isWide)) {
    const { x, y, width, height } = name.box;
    const room = width - GLYPH_ROOM - size / 2;
    const text = wrapped(name.letters, room / size, Math.floor(height / size / LINE - GAP));
    if (!text.lines.length || !(text.isWhole || size === USUAL_SIZE)) continue;
    const top = y + (height - text.lines.length * LINE * size) / 2;
    put(name, text, { x: x + GLYPH_ROOM, y: top, width: room }, true);
  }

  const modest = (name) => [[shares.get(name), 3, true]];
  const generous = () => [MIDDLING, WIDE].map((width) => [width, 3, true]);
  const cut = (name) =>
    [3, 2, 1].map((lines) => [Math.max(shares.get(name), NARROW), lines, false]);
  if (left.has(chosen)) settle(chosen, [...modest(chosen), ...generous()]);
  if (left.has(chosen)) settle(chosen, [[WIDE, 3, false]], true);
  for (const name of left) settle(name, modest(name));
  for (const each of headings) putCaption(each, size * CAPTION_SHARE, taken);
  for (const forms of [generous, cut]) for (const name of left) settle(name, forms(name));
  for (const name of left) fill(name.element);
  for (const each of captions) putCaption(each, size * CAPTION_SHARE, taken);
}

/** How wide a name can be, in em, and leave as much to the nodes on its left and right. */
function shareOf(box, size, taken) {
  const middle = box.x + box.width / 2;
  const row = { x: middle - WIDE * size, y: box.y, width: 2 * WIDE * size, height: box.height };
  const others = taken.within(row).filter((other) => other !== box);
  const distances = others.map((other) => Math.abs(other.x + other.width / 2 - middle) / size);
  return Math.max(Math.min(WIDE, ...distances) - 2 * GAP, box.width / size);
}

/** Under its node, or else above. It is the other way round where connections arrive from below. */
function placesFor(box, text, size, bounds) {
  const [width, height] = [(text.width + GAP) * size, text.lines.length * LINE * size];
  // A fitted graph has little more than an em to spare on each side, and what is beyond is hidden.
  const [least, most] = [bounds.x - size, bounds.x + bounds.width + size - width];
  const x = Math.max(least, Math.min(box.x + (box.width - width) / 2, most));
  const gap = Math.max(8, (GAP * size) / 2);
  const tops = [box.y + box.height + gap, box.y - gap - height];
  return (box.isWide ? tops.reverse() : tops).map((y) => ({ x, y, width, height }));
}

function putCaption({ element, letters, spots, anchor, maxWidth }, size, taken) {
  const widths = maxWidth === Infinity ? [2 * WIDE, MIDDLING, NARROW] : [maxWidth / size];
  for (const limit of letters.length ? widths.filter((each) => each >= NARROW) : []) {
    const text = wrapped(letters, limit, 1);
    const [width, height] = [(text.width + GAP) * size, LINE * size];
    const place = spots
      .map(([x, y, shift]) => ({ x: x - anchor * width, y: y + shift * height, width, height }))
      .find(taken.isFree);
    if (!place) continue;
    taken.add(place);
    return write(element, text, place, size);
  }
  fill(element);
}

function write(element, { lines }, { x, y, width }, size) {
  element.setAttribute("font-size", size);
  const line = (text, n) => svg("tspan", { x: x + width / 2, y: y + (n + 0.5) * LINE * size }, text);
  fill(element, lines.map(line));
}

/** Rectangles in a grid, so that the cost of a question does not grow with the workflow. */
function occupancy(side) {
  const cells = new Map();
  const span = (from, length) =>
    Array.from(
      { length: Math.floor((from + length) / side) - Math.floor(from / side) + 1 },
      (_, n) => Math.floor(from / side) + n,
    );
  const keysOf = ({ x, y, width, height }) =>
    span(x, width).flatMap((column) => span(y, height).map((row) => `${column} ${row}`));
  const overlap = (a, b) =>
    a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const near = (area) => keysOf(area).flatMap((key) => cells.get(key) ?? []);
  return {
    add(area) {
      for (const key of keysOf(area)) (cells.get(key) ?? cells.set(key, []).get(key)).push(area);
    },
    within: (area) => near(area).filter((other) => overlap(area, other)),
    isFree: (area) => !near(area).some((other) => overlap(area, other)),
  };
}
