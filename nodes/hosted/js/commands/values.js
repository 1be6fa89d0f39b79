// A driver's arguments, results and errors as JSON, from which they can be made again.
"use strict";

const { isUtf8 } = require("node:buffer");
const { Readable } = require("node:stream");
const { PIECE_BYTES, loadNow, storeNow, streamOf } = require("../transfers");

const TAG = "$type";
/** Other bytes than a short text are a payload, which the run mostly has already as a file. */
const MAX_TEXT_BYTES = 4096;

const mapValues = (object, convert) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, convert(value)]));

function storedBytes(bytes) {
  if (bytes.length <= MAX_TEXT_BYTES && isUtf8(bytes)) return { text: bytes.toString() };
  return { payload: storeNow(bytes).payload };
}

/** An error may hold its connection or its HTTP exchange, and with it a session's secrets. */
const PLUMBING = ["cause", "client", "config", "request", "response"];

const factsOf = (error) =>
  Object.fromEntries(
    Object.entries(error).filter(
      ([name, value]) => typeof value !== "object" || !PLUMBING.includes(name),
    ),
  );

/** `above` holds the objects that the value is in, since a driver's errors may contain cycles. */
function stored(value, above = []) {
  if (typeof value === "bigint") return { [TAG]: "bigint", text: String(value) };
  if (typeof value === "function" || above.includes(value)) return undefined;
  if (value === null || typeof value !== "object") return value;
  if (Buffer.isBuffer(value)) return { [TAG]: "bytes", ...storedBytes(value) };
  if (value instanceof Readable && value.stored) return { [TAG]: "stream", ...value.stored };
  if (value instanceof Date) return { [TAG]: "date", text: value.toJSON() };

  const path = [...above, value];
  const inner = (each) => stored(each, path);
  if (Array.isArray(value)) return value.map(inner);
  if (value instanceof Error) {
    const { name, message } = value;
    const json = inner(value.toJSON && factsOf(value.toJSON()));
    return { [TAG]: "error", name, message, json, fields: mapValues(factsOf(value), inner) };
  }
  if (typeof value.toJSON === "function") return inner(value.toJSON());
  const fields = mapValues(value, inner);
  return TAG in fields ? { [TAG]: "object", fields } : fields;
}

/** Like `stored`, but a large value is a payload, since the journal encodes a call in one go. */
function packed(value) {
  const plain = stored(value);
  const text = JSON.stringify(plain);
  return text?.length > PIECE_BYTES ? { [TAG]: "json", ...storeNow(Buffer.from(text)) } : plain;
}

const hidden = (value) => ({ value, writable: true, configurable: true });

function restoredError({ name, message, json, fields }) {
  const error = Object.assign(new Error(message), mapValues(fields, restored));
  Object.defineProperty(error, "name", hidden(name));
  return json
    ? Object.defineProperty(
        error,
        "toJSON",
        hidden(() => restored(json)),
      )
    : error;
}

const BY_TAG = {
  bigint: ({ text }) => BigInt(text),
  bytes: ({ text, payload }) => (payload ? loadNow({ payload }) : Buffer.from(text)),
  date: ({ text }) => new Date(text ?? NaN),
  error: restoredError,
  json: ({ payload }) => restored(JSON.parse(loadNow({ payload }))),
  object: ({ fields }) => mapValues(fields, restored),
  stream: ({ payload, size }) => streamOf({ payload, size }),
};

function restored(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(restored);
  return TAG in value ? BY_TAG[value[TAG]](value) : mapValues(value, restored);
}

module.exports = { packed, restored, stored };
