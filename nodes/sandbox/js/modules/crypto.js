"use strict";
// The common parts of Node's crypto module.

const random = require("../sandbox/random");
const { bytesOf, output } = require("./bytes");

const RANDOM_INT_BYTES = 6;
const RANDOM_INTS = 2 ** (8 * RANDOM_INT_BYTES);

function randomBytes(size, callback) {
  if (!Number.isInteger(size) || size < 0) throw new RangeError(`${size} is not a number of bytes`);
  const bytes = output(random.randomBytes(size));
  return callback ? void Promise.resolve().then(() => callback(null, bytes)) : bytes;
}

function getRandomValues(array) {
  const { buffer, byteOffset, byteLength } = array;
  new Uint8Array(buffer, byteOffset, byteLength).set(randomBytes(byteLength));
  return array;
}

function randomInt(...bounds) {
  const [min, max] = bounds.length > 1 ? bounds : [0, bounds[0]];
  const range = max - min;
  if (![min, max].every(Number.isSafeInteger) || range <= 0 || range >= RANDOM_INTS) {
    throw new RangeError(`Cannot draw a whole number from ${min} to below ${max}`);
  }
  // Drawing again above the last whole multiple of the range keeps every result equally likely.
  const limit = RANDOM_INTS - (RANDOM_INTS % range);
  for (;;) {
    const drawn = randomBytes(RANDOM_INT_BYTES).readUIntBE(0, RANDOM_INT_BYTES);
    if (drawn < limit) return min + (drawn % range);
  }
}

function randomUUID() {
  const bytes = randomBytes(16);
  // The version and variant bits of RFC 9562.
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function timingSafeEqual(first, second) {
  const [a, b] = [bytesOf(first), bytesOf(second)];
  if (a.length !== b.length) throw new RangeError("timingSafeEqual() needs bytes of one length");
  return a.reduce((differences, byte, at) => differences | (byte ^ b[at]), 0) === 0;
}

module.exports = {
  ...require("./ciphers"),
  ...require("./hashes"),
  getRandomValues,
  randomBytes,
  randomInt,
  randomUUID,
  timingSafeEqual,
};
