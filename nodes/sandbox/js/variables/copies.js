// Copies of items, for JavaScript that may change them, and the freezing of those that are shared.
"use strict";

const { isObject } = require("../values/long-numbers");

const { freeze, keys } = Object;
const { isArray } = Array;

/** A deep copy in which whatever was one object still is. A file's `data` is not read. */
function copyOf(value, copies) {
  if (!isObject(value)) return value;
  if (copies.has(value)) return copies.get(value);
  const copy = isArray(value) ? [] : {};
  copies.set(value, copy);
  for (const key of keys(value)) {
    const property = { ...Object.getOwnPropertyDescriptor(value, key), configurable: true };
    if (!property.get) Object.assign(property, { value: copyOf(property.value, copies), writable: true });
    Object.defineProperty(copy, key, property);
  }
  return copy;
}

/** Many times quicker, for what has just the form of JSON. */
function copyOfJson(value) {
  if (!isObject(value)) return value;
  if (isArray(value)) return value.map(copyOfJson);
  const copy = { ...value };
  for (const key of keys(copy)) if (isObject(copy[key])) copy[key] = copyOfJson(copy[key]);
  return copy;
}

function copyOfItem({ json, binary, pairedItem }) {
  const item = { json: copyOfJson(json) };
  if (binary) item.binary = copyOf(binary, new Map());
  if (pairedItem) item.pairedItem = copyOfJson(pairedItem);
  return item;
}

function freezeJson(value) {
  if (isObject(value)) for (const each of isArray(freeze(value)) ? value : Object.values(value)) freezeJson(each);
}

function frozenItem(item) {
  freezeJson(item.json);
  freezeJson(item.pairedItem);
  if (item.binary) Object.values(freeze(item.binary)).forEach(freeze);
  return freeze(item);
}

module.exports = { copyOf, copyOfItem, frozenItem };
