"use strict";

const { typeOf } = require("../values/operators").operators;
const { demand, isObject, nothing } = require("./checks");
const objects = require("./objects");

/** The same text for deeply equal values, so that comparing lists takes linear time. */
function fingerprint(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (!isObject(value)) return String(value);
  if (Array.isArray(value)) return `[${value.map(fingerprint)}]`;
  if (value instanceof Date || value.isLuxonDateTime) return `<${Number(value)} ${value.zoneName}>`;
  if (value instanceof Map || value instanceof Set) return `(${[...value].map(fingerprint).sort()})`;
  return `{${Object.entries(value).map(fingerprint).sort()}}`;
}

function unique(list, ...fields) {
  const compared = (each) =>
    fields.length && isObject(each) ? fields.map((field) => each[field]) : each;
  const seen = new Set();
  return list.filter((each) => {
    const print = fingerprint(compared(each));
    return !seen.has(print) && seen.add(print);
  });
}

function anArray(value, method) {
  demand(Array.isArray(value), `${method}() needs an array`);
  return value;
}

function uniqueAmong(list, others, wanted) {
  const prints = new Set(others.map(fingerprint));
  return unique(list.filter((each) => prints.has(fingerprint(each)) === wanted));
}

function numbers(list, method) {
  const allNumbers = list.every((each) => typeOf(each) === "number");
  demand(allNumbers, `${method}() needs every element to be a number`);
  return list;
}

function sum(list, method) {
  return numbers(list, method).reduce((total, each) => total + each, 0);
}

/** Several fields give an array for each element, in the element's own order of fields. */
function pluck(list, ...fields) {
  if (!fields.length) return list;
  return list
    .filter(isObject)
    .map((each) => Object.keys(each).flatMap((key) => fields.filter((field) => field === key))
      .map((key) => each[key]))
    .filter((values) => values.length)
    .map((values) => (values.length === 1 ? values[0] : values));
}

function chunk(list, size) {
  demand(typeof size === "number" && size > 0, "chunk() needs a size above zero");
  const length = Math.ceil(list.length / size);
  return Array.from({ length }, (_, at) => list.slice(at * size, (at + 1) * size));
}

function smartJoin(list, nameField, valueField) {
  const fields = [nameField, valueField];
  const named = fields.every((field) => typeof field === "string" && field);
  demand(named, "smartJoin() needs the field that holds names and the one that holds values");
  const complete = (each) => isObject(each) && fields.every((field) => Object.hasOwn(each, field));
  return Object.fromEntries(list.filter(complete).map((each) => [each[nameField], each[valueField]]));
}

function renameKeys(list, ...names) {
  demand(names.length && names.length % 2 === 0, "renameKeys() needs pairs of old and new names");
  const renames = chunk(names.map(String), 2);
  return list.map((each) => {
    if (!isObject(each)) return each;
    const fields = new Map(Object.entries(each));
    for (const [from, to] of renames) {
      if (fields.has(from)) fields.set(to, fields.get(from)).delete(from);
    }
    return Object.fromEntries(fields);
  });
}

/** The fields of all the objects. Of two with one name, the first wins. */
function firstFields(sources) {
  const fields = new Map();
  for (const [key, value] of sources.filter(isObject).flatMap(Object.entries)) {
    if (!fields.has(key)) fields.set(key, value);
  }
  return [...fields];
}

/** Within a pair the first wins, and between pairs the last. */
function mergePairs(list, others, wanted) {
  const length = Math.max(list.length, others.length);
  const pairs = Array.from({ length }, (_, at) => [list[at], others[at]]);
  return Object.fromEntries(pairs.filter(wanted).flatMap(firstFields));
}

function merge(list, others) {
  if (others === undefined) {
    return Object.fromEntries(firstFields(list.filter((each) => !Array.isArray(each))));
  }
  const complete = (pair) => pair.every((each) => typeOf(each) === "object");
  return mergePairs(list, anArray(others, "merge"), complete);
}

module.exports = {
  isEmpty: (list) => list.length === 0,
  isNotEmpty: (list) => list.length > 0,
  first: (list) => list[0],
  last: (list) => list.at(-1),
  randomItem: (list) => list[Math.floor(Math.random() * list.length)],
  reverse: (list) => list.toReversed(),
  append: (list, ...more) => [...list, ...more],
  chunk,
  compact: (list) => Object.values(objects.compact(list)),

  sum: (list) => sum(list, "sum"),
  average: (list) => sum(list, "average") / (list.length || 1),
  min: (list) => numbers(list, "min").reduce((a, b) => Math.min(a, b), Infinity),
  max: (list) => numbers(list, "max").reduce((a, b) => Math.max(a, b), -Infinity),

  unique,
  removeDuplicates: unique,
  union: (list, others) => unique([...list, ...anArray(others, "union")]),
  difference: (list, others) => uniqueAmong(list, anArray(others, "difference"), false),
  intersection: (list, others) => uniqueAmong(list, anArray(others, "intersection"), true),

  pluck,
  renameKeys,
  smartJoin,
  merge,
  mergeIntoObject: (list, others) => mergePairs(list, anArray(others, "mergeIntoObject"), Boolean),

  toJsonString: objects.toJsonString,
  toBoolean: nothing,
  toInt: nothing,
  toFloat: nothing,
  toDateTime: nothing,
};
