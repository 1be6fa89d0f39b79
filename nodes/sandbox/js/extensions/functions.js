"use strict";
// The functions that expressions can call by name.

const arrays = require("./arrays");
const { demand, isObject } = require("./checks");

const average = (...numbers) => arrays.average(numbers);
const not = (value) => !value;

function numberList(first, last) {
  const step = first < last ? 1 : -1;
  return Array.from(Array(Math.abs(last - first) + 1), (_, at) => Number(first) + at * step);
}

function zip(keys, values) {
  const matching = Array.isArray(keys) && Array.isArray(values) && keys.length === values.length;
  demand(matching, "zip() needs two arrays of one length");
  return Object.fromEntries(keys.map((key, at) => [key, values[at]]));
}

function toPathSegment(value) {
  const text = String(value ?? "");
  demand(!["", ".", ".."].includes(text), `"${text}" cannot be a part of a URL's path`);
  return encodeURIComponent(text);
}

function $ifEmpty(...args) {
  demand(args.length === 2, "$ifEmpty() needs a value, and another to stand in for it");
  const [value, fallback] = args;
  const empty = isObject(value) ? !Object.keys(value).length : (value ?? "") === "";
  return empty ? fallback : value;
}

module.exports = {
  min: Math.min,
  max: Math.max,
  average,
  not,
  numberList,
  zip,
  toPathSegment,
  $min: Math.min,
  $max: Math.max,
  $average: average,
  $not: not,
  $ifEmpty,
};
