// Each item has its own random numbers, and gets the same ones when its step is entered again.
"use strict";

const { ask } = require("./host");
const { perJob } = require("./per-job");

const own = perJob(() => ({ seed: undefined, item: 0, state: undefined, draws: 0 }));

const jobSeed = () => (own().seed ??= ask("seed", own().item));

/** The sfc32 generator. */
function next(state) {
  const [a, b, c, counter] = state;
  const result = (a + b + counter) | 0;
  state[0] = b ^ (b >>> 9);
  state[1] = c + (c << 3);
  state[2] = ((c << 21) | (c >>> 11)) + result;
  state[3] = counter + 1;
  return result >>> 0;
}

function seeded(item) {
  const state = Int32Array.from(jobSeed().match(/.{8}/g).slice(0, 4), (word) => parseInt(word, 16));
  state[2] ^= item;
  for (let round = 0; round < 20; round++) next(state);
  return state;
}

Math.random = function random() {
  const state = (own().state ??= seeded(own().item));
  return ((next(state) >>> 5) * 2 ** 26 + (next(state) >>> 6)) / 2 ** 53;
};

const MAX_BYTES_PER_QUESTION = 1 << 16;

/** Unlike `Math.random`, these do not give away the ones that follow. */
function randomBytes(count) {
  const bytes = new Uint8Array(count);
  for (let at = 0; at < bytes.length; at += MAX_BYTES_PER_QUESTION) {
    const wanted = Math.min(bytes.length - at, MAX_BYTES_PER_QUESTION);
    bytes.set(Uint8Array.fromHex(ask("randomBytes", `${jobSeed()} ${own().item} ${own().draws++}`, wanted)), at);
  }
  return bytes;
}

function beginItem(index) {
  own().item = index;
  own().state = undefined;
  own().draws = 0;
}

module.exports = { randomBytes, beginItem };
