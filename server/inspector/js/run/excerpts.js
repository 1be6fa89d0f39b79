// Users' data as text: its beginning, and on request the whole of it. It is never parsed here, so a
// long number keeps its digits, and never opened as a page, so it cannot run.

import { fill, html } from "inspector/dom.js";
import { size } from "inspector/format.js";
import { later, problem } from "inspector/loading.js";
import { empty } from "inspector/widgets.js";

const TOKENS = /("(?:[^"\\]|\\.)*"):|("(?:[^"\\]|\\.)*"?)|(-?\d[\d.eE+-]*|true|false|null)/g;
const MAX_COLOURED_LENGTH = 20_000;
const SAVING_MS = 60_000;
// A browser takes seconds to lay out more.
const MAX_SHOWN_BYTES = 4_000_000;
// Not SVG, which is a document.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"];

/** A payload, or one of its items, as something to fetch whole and to save under that name. */
export function source(get, digest, name, item) {
  const fetch = (query) => get(`/payloads/${digest}/bytes`, { item, ...query }, { asBlob: true });
  return { name, fetch };
}

/** Without a `whole`, which is a `source`, what is cut short stays so. */
export function excerpt({ text, size: bytes, isJson, isCut }, whole) {
  if (text === "") return empty("Empty.");
  const saving = whole && download(whole, "Download");
  if (text === null) return html("p.empty.whole", `${size(bytes)}, not text.`, saving);
  const shown = html("pre", isJson && text.length <= MAX_COLOURED_LENGTH ? coloured(text) : text);
  if (!isCut) return shown;

  async function showWhole() {
    fill(shown, await (await whole.fetch({ laidOut: isJson })).text());
    fill(remark, `This is all of its ${size(bytes)}.`, saving);
  }

  const showing = whole && bytes <= MAX_SHOWN_BYTES && action("Show all", showWhole);
  const remark = html("p.empty.whole", `Cut short. The whole has ${size(bytes)}.`, showing, saving);
  return [shown, remark];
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
export function payload(get, digest, name) {
  return later(async () => {
    const { parts } = await get(`/payloads/${digest}`);
    return parts.map(({ payload: each, field, content }) => {
      const saved = `${name}${field ? `-${field}` : ""}${content.isJson ? ".json" : ""}`;
      return [field && html("h4", field), excerpt(content, source(get, each, saved))];
    });
  });
}

export function fileContent(get, file) {
  const whole = source(get, file.payload, file.name ?? file.field);
  const saving = html("p.whole", download(whole, "Download"));
  return later(async () => {
    if (PICTURES.includes(file.mimeType) && file.size <= MAX_SHOWN_BYTES) {
      const src = await dataUrl(new Blob([await whole.fetch()], { type: file.mimeType }));
      return [html("img.picture", { src, alt: whole.name }), saving];
    }
    const [{ content }] = (await get(`/payloads/${file.payload}`)).parts;
    const offersSaving = content.text === null || content.isCut;
    return [excerpt(content, whole), !offersSaving && saving];
  });
}

function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** It is a button, since a link would not carry the token. */
export function download({ name, fetch }, label, selector) {
  async function save() {
    // The URL has this page's origin. With this type, a browser can only save what is there.
    const blob = new Blob([await fetch()], { type: "application/octet-stream" });
    const href = URL.createObjectURL(blob);
    html("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  }

  return action(label, save, selector);
}

function action(label, act, selector = "button.name") {
  let trouble;

  async function onclick() {
    element.disabled = true;
    trouble?.remove();
    await act().catch((error) => element.parentElement.after((trouble = problem(error))));
    element.disabled = false;
  }

  const element = html(selector, { onclick }, label);
  return element;
}
