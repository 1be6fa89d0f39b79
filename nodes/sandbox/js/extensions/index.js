"use strict";
// The methods that expressions add to values. Each takes its value first, then its arguments.

const { ExpressionError } = require("../sandbox/errors");
const { typeOf } = require("../values/operators").operators;
const { asDate, isTimestamp } = require("../values/timestamps");

const METHODS = {
  array: require("./arrays"),
  boolean: require("./booleans"),
  date: require("./dates"),
  number: require("./numbers"),
  object: require("./objects"),
  string: require("./strings"),
};

const FOR_ANY_VALUE = { isEmpty: (value) => !value, isNotEmpty: (value) => Boolean(value) };

const names = new Set(Object.values(METHODS).flatMap(Object.keys));

function kindOf(value, name) {
  if (value === null) return undefined;
  if (Array.isArray(value)) return "array";
  if (typeof value === "string") {
    // As in n8n, what `toISOString` writes has none of the text methods but the conversions.
    return isTimestamp(value) && name !== "toDate" && name !== "toDateTime" ? "date" : "string";
  }
  if (typeof value === "object" && (value instanceof Date || value.isLuxonDateTime)) return "date";
  return typeOf(value);
}

/** An added method hides a value's own method of that name. */
function find(value, name) {
  const kind = kindOf(value, name);
  const added = METHODS[kind]?.[name];
  if (added) return kind === "date" ? (date, ...args) => added(asDate(date), ...args) : added;
  if (value && typeof value[name] === "function") return (own, ...args) => own[name](...args);
  return FOR_ANY_VALUE[name];
}

function call(value, name, args) {
  const method = find(value, name);
  if (method) return method(value, ...args);
  const kinds = Object.keys(METHODS).filter((kind) => name in METHODS[kind]);
  const given = value === null || value === undefined ? value : `this ${kindOf(value, name)}`;
  throw new ExpressionError(`${name}() is a method of ${kinds.join("s, ")}s, and not of ${given}`);
}

function has(value, name) {
  return find(value, name) !== undefined;
}

module.exports = { names, call, has, functions: require("./functions") };
