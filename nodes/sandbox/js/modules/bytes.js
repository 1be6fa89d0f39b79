"use strict";
// How the crypto module takes and gives bytes.

const { Buffer } = require("./buffer");

/** A copy, so that the libraries may keep or wipe it. */
function bytesOf(data, encoding) {
  if (typeof data === "string") return Buffer.from(data, encoding);
  if (data instanceof ArrayBuffer) return Buffer.from(data.slice());
  if (!ArrayBuffer.isView(data)) throw new TypeError(`Expected text or bytes, not ${typeof data}`);
  return Buffer.from(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
}

/** Text in that encoding, or a Buffer if none is named. */
function output(bytes, encoding) {
  const buffer = Buffer.from(bytes);
  return Buffer.isEncoding(encoding) ? buffer.toString(encoding) : buffer;
}

module.exports = { bytesOf, output };
