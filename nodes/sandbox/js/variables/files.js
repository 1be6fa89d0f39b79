// The files of items. Their bytes stay in Python until code reads `data`.
"use strict";

const { ask } = require("../sandbox/host");
const { perJob } = require("../sandbox/per-job");

/** From the getter of a file's `data` to what Python stored. */
const stored = new WeakMap();
/** And to its base64, which is kept no longer than the job that read it. */
const read = perJob(() => new WeakMap());

function sizeInWords(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

function describeFile({ size, bare, untyped, mimeType = "application/octet-stream", ...named }) {
  delete named.payload;
  return { ...(untyped ? {} : { mimeType }), ...named, ...(bare ? {} : { fileSize: sizeInWords(size), bytes: size }) };
}

function openFile(file) {
  const get = () => read().get(get) ?? read().set(get, ask("fileData", file.payload)).get(get);
  stored.set(get, { payload: file.payload, size: file.size });
  return Object.defineProperty(describeFile(file), "data", {
    get,
    set(value) {
      Object.defineProperty(this, "data", { value, writable: true });
    },
    enumerable: true,
    configurable: true,
  });
}

/** A file as it goes back to Python: by its payload, unless the code gave it other data. */
function closeFile(file) {
  if (typeof file !== "object" || file === null) return file;
  const { mimeType, fileName, fileExtension, fileType, directory } = file;
  const kept = stored.get(Object.getOwnPropertyDescriptor(file, "data")?.get);
  const data = kept ? undefined : file.data;
  const base64 = data instanceof Uint8Array ? data.toBase64() : data;
  const bare = file.fileSize === undefined;
  return { mimeType, fileName, fileExtension, fileType, directory, bare, ...kept, data: base64 };
}

const mapFiles = (files, change) =>
  Object.fromEntries(Object.entries(files).map(([field, file]) => [field, change(file)]));

module.exports = { describeFile, openFile, closeFile, mapFiles };
