// Items, requests and replies.

import { html } from "inspector/dom.js";
import { counted, size } from "inspector/format.js";
import { later, problem } from "inspector/loading.js";
import { PAGE, disclosure, empty, paged, saveAs } from "inspector/widgets.js";

const TOKENS = /("(?:[^"\\]|\\.)*"):|("(?:[^"\\]|\\.)*"?)|(-?\d[\d.eE+-]*|true|false|null)/g;
const MAX_COLOURED_LENGTH = 20_000;

export function excerpt({ text, size: bytes, isJson, isCut }) {
  if (text === null) return empty(`${size(bytes)}, not text.`);
  if (!text) return empty("Empty.");
  return [
    html("pre", isJson && text.length <= MAX_COLOURED_LENGTH ? coloured(text) : text),
    isCut && empty(`Cut short. The whole has ${size(bytes)}.`),
  ];
}

function coloured(json) {
  const pieces = [];
  let end = 0;
  for (const { 1: key, 2: string, 3: literal, index } of json.matchAll(TOKENS)) {
    const token = key ?? string ?? literal;
    const kind = key ? "key" : string ? "string" : "literal";
    pieces.push(json.slice(end, index), html(`span.${kind}`, token));
    end = index + token.length;
  }
  return html("code", pieces, json.slice(end));
}

/** A payload, and those that it names, such as a reply's body. */
export function payload(get, digest) {
  return later(async () => {
    const { parts } = await get(`/payloads/${digest}`);
    return parts.map(({ field, content }) => [field && html("h4", field), excerpt(content)]);
  });
}

/** It is a button, since a link would not carry the token. */
function download(get, file) {
  async function save() {
    const blob = await get(`/payloads/${file.payload}/bytes`, {}, { asBlob: true });
    saveAs(blob, file.name ?? file.field);
  }

  const onclick = ({ target }) => save().catch((error) => target.after(problem(error)));
  return html("button.name", { onclick }, "Download");
}

/** The one value that a Python step takes or gives. */
export async function value(get, port) {
  if (!port.payload) return html("pre", "{}");
  const page = await get(`/payloads/${port.payload}/items`, { limit: 1 });
  return excerpt(page.items[0].json);
}

/** The items of one input or output. `trace(index)` follows one back, if it is given. */
export async function items(get, port, trace) {
  if (!port.count) return empty("No items.");
  if (!port.payload) return empty(`${counted(port.count, "item")} with no data.`);

  function item({ index, json, files }) {
    const onclick = ({ target }) => {
      target.closest(".item").append(trace(index));
      target.remove();
    };
    return html(
      "li.item",
      html("h4", `Item ${index}`, trace && html("button.name", { onclick }, "Where from?")),
      excerpt(json),
      files.map((file) => {
        const summary = `${file.field}: ${file.name ?? "a file"} (${file.mimeType}, ${size(file.size)})`;
        const content = () => html("div", download(get, file), payload(get, file.payload));
        return disclosure(summary, content);
      }),
    );
  }

  return paged(port.count, async (offset) => {
    const page = await get(`/payloads/${port.payload}/items`, { offset, limit: PAGE });
    return html("ol", page.items.map(item));
  });
}
