// Sticky notes. They are written in Markdown, of which only headings and bold words are set off.

import { fill, html, svg } from "inspector/dom.js";
import { caption } from "inspector/graph/labels.js";
import { lettersOf } from "inspector/graph/wrapping.js";
import { button } from "inspector/widgets.js";

const HEADING = /^\s*#{1,6}\s+/;
const PADDING = 10;

/** Its first line. */
export function titleOf({ text }) {
  return text.trimStart().split("\n", 1)[0].replace(HEADING, "").replaceAll("**", "");
}

function paragraphs({ text }) {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  return lines.map((line) => {
    const parts = line.replace(HEADING, "").split(/\*\*([^*]+)\*\*/);
    const words = parts.map((part, n) => (n % 2 ? html("strong", part) : part));
    return html(HEADING.test(line) ? "p.heading" : "p", words);
  });
}

/** From afar, its `title` stands in for its text. */
export function drawNote(note, read) {
  const { position, width, height, color } = note;
  const [x, y] = position;
  const onclick = () => read(note);
  const element = svg(
    "g.note",
    { "data-color": color },
    svg("rect", { x, y, width, height, rx: 10 }),
    svg("foreignObject", { x, y, width, height }, html("div.text", { onclick }, paragraphs(note))),
  );
  const spots = [0, -1.1].map((shift) => [x + PADDING, y + (shift ? 0 : PADDING / 2), shift]);
  const title = caption("text.note-title", spots, { maxWidth: width - 2 * PADDING });
  title.letters = lettersOf(titleOf(note));
  title.element.addEventListener("click", onclick);
  return { note, box: { x, y, width, height }, element, title };
}

/** Shows one note whole, since on the canvas it may be too small for its text, or under nodes. */
export function noteReader() {
  const element = html("aside.note-reader.card", { "aria-label": "Note", hidden: true });
  const close = () => (element.hidden = true);

  function read(note) {
    element.dataset.color = note.color;
    const text = html("div.text", { tabindex: 0 }, paragraphs(note));
    fill(element, text, button("Close the note", "×", close)).hidden = false;
  }

  return { element, read, close };
}
