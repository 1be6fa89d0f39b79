// Each item has its own random numbers, and gets the same ones when its step is entered again.
"use strict";

const { ask } = require("./host");

let seed;
let item = 0;
let state;
let draws = 0;

const jobSeed = () => (seed ??= ask("seed", item));

/** The sfc32 generator. */
function next() {
  const [a, b, c, counter] = state;
  const result = (a + b + counter) | 0;
  state[0] = b ^ (b >>> 9);
  state[1] = c + (c << 3);
  state[2] = ((c << 21) | (c >>> 11)) + result;
  state[3] = counter + 1;
  return result >>> 0;
}

function seedItem() {
  state = Int32Array.from(jobSeed().match(/.{8}/g).slice(0, 4), (word) => parseInt(word, 16));
  state[2] ^= item;
  for (let round = 0; round < 20; round++) next();
}

Math.random = function random() {
  if (!state) seedItem();
  return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
};

const MAX_BYTES_PER_QUESTION = 1 << 16;

/** Unlike `Math.random`, these do not give away the ones that follow. */
function randomBytes(count) {
  const bytes = new Uint8Array(count);
  for (let at = 0; at < bytes.length; at += MAX_BYTES_PER_QUESTION) {
    const wanted = Math.min(bytes.length - at, MAX_BYTES_PER_QUESTION);
    bytes.set(Uint8Array.fromHex(ask("randomBytes", `${jobSeed()} ${item} ${draws++}`, wanted)), at);
  }
  return bytes;
}

function beginItem(index) {
  item = index;
  state = undefined;
  draws = 0;
}

function reset() {
  seed = undefined;
  beginItem(0);
}

module.exports = { randomBytes, beginItem, reset };
