// The files of items. A small one has its bytes as `data`. A large one has an `id` instead, as in
// an n8n that keeps files on disk, so that nodes stream it wherever they know how to.
"use strict";

const fs = require("node:fs");
const { around, core, installed } = require("./n8n");
const { current } = require("./scope");
const { PIECE_BYTES, load, loadNow, storeIfLarge, storeNow, streamOf } = require("./transfers");

const MODE = "stepfold";

/** By small file, its payload, for as long as its bytes are as they came. */
const unchanged = new WeakMap();

const idOf = (facts) => `${MODE}:${Buffer.from(JSON.stringify(facts)).toString("base64url")}`;
const factsIn = (key) => JSON.parse(Buffer.from(key, "base64url").toString());

/** A trigger's files belong to runs that have yet to start, so they go with its items. */
const mayStore = () => current().job.order.task !== "listen";

/** Makes `data` load the bytes. Copying a large file's object leaves that out. */
function lend(file, stored) {
  const isLarge = stored.size > PIECE_BYTES;
  if (isLarge) file.id = idOf({ ...stored, fileName: file.fileName, mimeType: file.mimeType });
  else unchanged.set(file, stored);
  let data;
  return Object.defineProperty(file, "data", {
    configurable: true,
    enumerable: !isLarge,
    get: () => (data ??= loadNow(stored).toString("base64")),
    set(value) {
      Object.defineProperty(file, "data", { value, enumerable: true, writable: true });
      unchanged.delete(file);
      delete file.id;
    },
  });
}

const fileToN8n = ({ payload, ...facts }) => lend(facts, { payload, size: facts.bytes });

function bytesOf(file) {
  const isOurs = typeof file.id === "string" && file.id.startsWith(`${MODE}:`);
  const stored = isOurs ? factsIn(file.id.slice(MODE.length + 1)) : unchanged.get(file);
  if (stored) return { payload: stored.payload, size: stored.size };
  const data = file.data ?? "";
  const isLarge = typeof data === "string" && data.length > PIECE_BYTES && mayStore();
  return isLarge ? storeNow(Buffer.from(data, "base64")) : { data };
}

function fileFromN8n(file) {
  const text = (name) => [name, file[name] == null ? undefined : String(file[name])];
  const names = ["mimeType", "fileName", "fileExtension", "fileType", "directory"];
  const facts = { ...Object.fromEntries(names.map(text)), bare: file.fileSize === undefined };
  return { ...facts, ...bytesOf(file) };
}

/** What n8n's service asks of the place where files are kept. */
const MANAGER = {
  getAsBuffer: (key) => load(factsIn(key)),
  getAsStream(key, chunkSize) {
    const { payload, size } = factsIn(key);
    return streamOf({ payload, size }, chunkSize);
  },
  getMetadata(key) {
    const { size, fileName, mimeType } = factsIn(key);
    return { fileSize: size, fileName, mimeType };
  },
};

async function store(inMemory, location, source, file) {
  const kept = mayStore() ? await storeIfLarge(source) : source;
  // Nodes spread a new file over an old one, whose id must not survive that.
  file.id = undefined;
  if (!kept.payload) return inMemory(location, kept, file);
  Object.assign(file, { fileSize: installed("pretty-bytes")(kept.size), bytes: kept.size });
  return lend(file, kept);
}

function keepFilesInStepfold() {
  const { prototype } = core.BinaryDataService;
  prototype.getManager = () => MANAGER;
  around(prototype, "store", store);
  prototype.copyBinaryFile = function (location, file, path) {
    return this.store(location, fs.createReadStream(path), file);
  };
}

module.exports = { fileFromN8n, fileToN8n, keepFilesInStepfold };
