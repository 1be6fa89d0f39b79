"use strict";

const { Buffer } = require("feross-buffer");

// The library lacks the base64url encoding, though what it reads as base64 may be in either.
const isUrlSafe = (encoding) => typeof encoding === "string" && /^base64url$/i.test(encoding);

function acceptUrlSafe(owner, name, firstEncodingAt) {
  const method = owner[name];
  owner[name] = function (...args) {
    const known = (arg, at) => (at >= firstEncodingAt && isUrlSafe(arg) ? "base64" : arg);
    return method.apply(this, args.map(known));
  };
}

acceptUrlSafe(Buffer, "from", 1);
acceptUrlSafe(Buffer, "byteLength", 1);
acceptUrlSafe(Buffer, "isEncoding", 0);
acceptUrlSafe(Buffer.prototype, "write", 1);

const { toString } = Buffer.prototype;
Buffer.prototype.toString = function (encoding, start, end) {
  if (!isUrlSafe(encoding)) return toString.call(this, encoding, start, end);
  return this.subarray(start, end).toBase64({ alphabet: "base64url", omitPadding: true });
};

function btoa(value) {
  const text = String(value);
  if (/[^\0-\xff]/.test(text)) throw new TypeError("btoa() takes only Latin-1 characters");
  return Buffer.from(text, "latin1").toString("base64");
}

function atob(value) {
  return Buffer.from(Uint8Array.fromBase64(String(value))).toString("latin1");
}

module.exports = { Buffer, atob, btoa };
