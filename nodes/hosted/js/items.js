// Items in stepfold's shape and in n8n's. A file's bytes cross only if the node reads them.
"use strict";

const { askNow } = require("./scope");

/** The payloads of the files whose bytes are as they came. */
const payloads = new WeakMap();

function fileToN8n({ payload, ...facts }) {
  let data;
  const file = {
    ...facts,
    get data() {
      return (data ??= askNow("payload", payload));
    },
    set data(changed) {
      data = changed;
      payloads.delete(file);
    },
  };
  payloads.set(file, payload);
  return file;
}

function fileFromN8n(file) {
  const text = (name) => [name, file[name] == null ? undefined : String(file[name])];
  const names = ["mimeType", "fileName", "fileExtension", "fileType", "directory"];
  const facts = { ...Object.fromEntries(names.map(text)), bare: file.fileSize === undefined };
  const payload = payloads.get(file);
  return payload ? { ...facts, payload, size: file.bytes } : { ...facts, data: file.data ?? "" };
}

const mapFiles = (files, convert) =>
  Object.fromEntries(
    Object.entries(files).flatMap(([k, file]) => (file ? [[k, convert(file)]] : [])),
  );

function toN8n({ json, binary }, item, input) {
  const pairedItem = input ? { item, input } : { item };
  return binary ? { json, binary: mapFiles(binary, fileToN8n), pairedItem } : { json, pairedItem };
}

function linksOf(paired) {
  const links = [paired]
    .flat()
    .map((link) => (typeof link === "number" ? { item: link } : link))
    .filter((link) => Number.isInteger(link?.item) && link.item >= 0)
    .map(({ item, input }) => ({ item, input: input || undefined }));
  if (links.length === 0) return undefined;
  return Array.isArray(paired) || links[0].input ? links : links[0].item;
}

function fromN8n({ json = {}, binary, pairedItem, error }) {
  return {
    json,
    paired: linksOf(pairedItem),
    binary: binary && mapFiles(binary, fileFromN8n),
    error: error === undefined ? undefined : String(error?.message ?? error),
  };
}

const outputsFromN8n = (outputs) => outputs?.map((items) => (items ?? []).map(fromN8n)) ?? null;

module.exports = { outputsFromN8n, toN8n };
