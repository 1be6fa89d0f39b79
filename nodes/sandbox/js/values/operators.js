// The operators of users' JavaScript, as ./rewriter.js calls them. They differ from JavaScript's
// own only for a long number and a timestamp, which they treat as the number or date it stands for.
"use strict";

const { parseRounding, spellsLongNumber } = require("./exact-json");
const { asDigits, isLong, longNumber } = require("./long-numbers");
const { asDate } = require("./timestamps");

const hasDigits = (value) => isLong(value) || (typeof value === "string" && spellsLongNumber(value));
const rounded = (value) => (isLong(value) ? value.valueOf() : value);

/** Two ids are compared by their digits. A plain number has none, so it meets the nearest double. */
function compare(test, a, b) {
  if (!isLong(a) && !isLong(b)) return test(a, b);
  return hasDigits(a) && hasDigits(b) ? test(BigInt(a), BigInt(b)) : test(rounded(a), rounded(b));
}

const arePrimitive = (a, b) => typeof a !== "object" && typeof b !== "object";
/** V8 makes an operator fast for the types that it has seen, so numbers have one of their own. */
const areNumbers = (a, b) => typeof a === "number" && typeof b === "number";
const inOrder = (test, a, b) =>
  typeof a === "string" && typeof b === "string" ? test(a, b) : compare(test, asDate(a), asDate(b));
const isSame = (a, b) => a === b || (!arePrimitive(a, b) && isLong(a) !== isLong(b) && rounded(a) === rounded(b));
// eslint-disable-next-line eqeqeq
const isAlike = (a, b) => compare((x, y) => x == y, a, b);

function add(a, b) {
  if (areNumbers(a, b)) return a + b;
  return typeof a === "string" || typeof b === "string" ? asDigits(a) + asDigits(b) : a + b;
}

const BINARY = Object.freeze({
  "+": add,
  "-": (a, b) => (areNumbers(a, b) ? a - b : asDate(a) - asDate(b)),
  instanceof: (value, kind) => (kind === Date ? asDate(value) : rounded(value)) instanceof kind,
  "===": isSame,
  "!==": (a, b) => !isSame(a, b),
  "==": isAlike,
  "!=": (a, b) => !isAlike(a, b),
  "<": (a, b) => (areNumbers(a, b) ? a < b : inOrder((x, y) => x < y, a, b)),
  "<=": (a, b) => (areNumbers(a, b) ? a <= b : inOrder((x, y) => x <= y, a, b)),
  ">": (a, b) => (areNumbers(a, b) ? a > b : inOrder((x, y) => x > y, a, b)),
  ">=": (a, b) => (areNumbers(a, b) ? a >= b : inOrder((x, y) => x >= y, a, b)),
});

const operators = Object.freeze({
  ...BINARY,
  typeOf: (value) => (isLong(value) ? "number" : typeof value),
  sum: (terms) => terms.reduce(add),
  asDate,
  longNumber,
  parseRounding,
});

module.exports = { BINARY, operators };
