// Breaks text into lines for SVG, which cannot do that by itself. Lengths are in em.

import { printable } from "inspector/dom.js";

const MEASURED_PX = 100;
// Letters are measured one by one, which leaves out how they are set together.
const ALLOWANCE = 1.03;

const ruler = new OffscreenCanvas(1, 1).getContext("2d");
ruler.font = `600 ${MEASURED_PX}px ${getComputedStyle(document.documentElement).fontFamily}`;
const widths = new Map();
const segmenter = new Intl.Segmenter();

function widthOf(letter) {
  if (!widths.has(letter)) {
    widths.set(letter, (ruler.measureText(letter).width / MEASURED_PX) * ALLOWANCE);
  }
  return widths.get(letter);
}

const lengthOf = (letters) => letters.reduce((sum, letter) => sum + widthOf(letter), 0);

/** As `wrapped` takes them. No more are kept than a few lines can hold. */
export function lettersOf(text) {
  const plain = printable(text.slice(0, 300)).replace(/\s+/g, " ").trim();
  return Array.from(segmenter.segment(plain), ({ segment }) => segment);
}

/**
 * It `isWhole` unless it is cut short, or broken within a word. Unless it `breaksWords`, it is cut
 * short at the first word that is too long for a line.
 */
export function wrapped(letters, maxWidth, maxLines, breaksWords = true) {
  const lines = [];
  let [start, isWhole] = [0, true];
  while (start < letters.length && lines.length < maxLines) {
    let end = endOfLine(letters, start, maxWidth);
    const space = letters.lastIndexOf(" ", end);
    const isLast = lines.length === maxLines - 1 || (!breaksWords && space <= start);
    if (end < letters.length && isLast) {
      lines.push([...letters.slice(start, endOfLine(letters, start, maxWidth - widthOf("…"))), "…"]);
      isWhole = false;
      break;
    }
    if (end < letters.length && space > start) end = space;
    else if (end < letters.length) isWhole = false;
    lines.push(letters.slice(start, end));
    start = letters[end] === " " ? end + 1 : end;
  }
  const width = Math.max(0, ...lines.map(lengthOf));
  return { lines: lines.map((line) => line.join("")), width, isWhole };
}

/** A line has at least one letter. */
function endOfLine(letters, start, maxWidth) {
  let [end, width] = [start + 1, widthOf(letters[start])];
  while (end < letters.length && (width += widthOf(letters[end])) <= maxWidth) end += 1;
  return end;
}
