"use strict";

const clone = require("structured-clone");
const { anyKnown, isLong, isObject } = require("../values/long-numbers");

/** The library makes a plain `Number` object of a long number, so the original is put back. */
function withLongNumbers(copy, original, seen) {
  if (isLong(original)) return original;
  if (!isObject(original) || seen.has(original)) return copy;
  seen.add(original);
  if (original instanceof Map || original instanceof Set) {
    const entries = withLongNumbers([...copy], [...original], seen);
    copy.clear();
    for (const entry of entries) original instanceof Map ? copy.set(...entry) : copy.add(entry);
  } else if (!ArrayBuffer.isView(original)) {
    for (const key of Object.keys(copy)) copy[key] = withLongNumbers(copy[key], original[key], seen);
  }
  return copy;
}

function structuredClone(...given) {
  const copy = clone(...given);
  return anyKnown() ? withLongNumbers(copy, given[0], new Set()) : copy;
}

module.exports = { structuredClone };
