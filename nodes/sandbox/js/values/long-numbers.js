// A whole number above 2^53 in the sandbox: a `Number` object that also knows its digits.
//
// Arithmetic takes its `valueOf`, which is the nearest double, and so gives what JavaScript always
// gives. Text and JSON take its digits. ./operators.js hides from users' code that it is an object.
"use strict";

const pristine = require("../sandbox/pristine");
const { asJsonNumber, keepDigits } = require("./exact-json");

/** One object for each number, so that a `Set`, a `Map` and `includes` find it. */
const known = new Map();
const MAX_KNOWN = 100_000;
/** What must be emptied along with it, since it holds those objects from job to job. */
const holders = [known];

class LongNumber extends Number {
  #digits;

  /** Libraries copy a `Number` object by passing it to its constructor. */
  constructor(given) {
    const digits = String(given);
    if (known.has(digits)) return known.get(digits);
    super(digits);
    this.#digits = digits;
    known.set(digits, Object.freeze(this));
  }

  toString(radix = 10) {
    return radix === 10 ? this.#digits : BigInt(this.#digits).toString(radix);
  }

  toFixed(places = 0) {
    return this.#digits + (0).toFixed(places).slice(1);
  }

  toLocaleString(...options) {
    return BigInt(this.#digits).toLocaleString(...options);
  }

  toJSON() {
    return asJsonNumber(this.#digits);
  }
}

const isLong = (value) => value instanceof LongNumber;
const isObject = (value) => typeof value === "object" && value !== null && !isLong(value);
const longNumber = (digits) => new LongNumber(digits);
const asDigits = (value) => (isLong(value) ? String(value) : value);

/** A copy of plain data, for a library that would take a long number for an empty object. */
function withDigitsAsText(value) {
  if (!known.size || !isObject(value)) return asDigits(value);
  if (Array.isArray(value)) return value.map(withDigitsAsText);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withDigitsAsText(each)]));
}

for (const name of ["isFinite", "isInteger"]) {
  const test = Number[name];
  Number[name] = (value) => test(isLong(value) ? value.valueOf() : value);
}

globalThis.BigInt = BigInt.prototype.constructor = new Proxy(BigInt, {
  apply: (convert, _, [value]) => convert(asDigits(value)),
});

pristine.watch(LongNumber);

module.exports = {
  parse: keepDigits(longNumber),
  anyKnown: () => known.size > 0,
  areMany: () => known.size > MAX_KNOWN,
  forget: () => holders.forEach((holder) => holder.clear()),
  heldIn: (holder) => holders.push(holder),
  asDigits,
  isLong,
  isObject,
  longNumber,
  withDigitsAsText,
};
