// Items in stepfold's shape and in n8n's. A file's bytes cross only if the node reads them.
"use strict";

const { fileFromN8n, fileToN8n } = require("./binary");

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
