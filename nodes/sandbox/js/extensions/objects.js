"use strict";

const { demand, isObject, nothing } = require("./checks");

function filterFields(object, keep) {
  return Object.fromEntries(Object.entries(object).filter(([key, value]) => keep(value, key)));
}

function containing(part, method) {
  demand(typeof part === "string" && part, `${method}() needs some text to look for`);
  return (value) => typeof value === "string" && value.includes(part);
}

function isBlank(value) {
  return isObject(value) ? !Object.keys(value).length : [null, undefined, "", "nil"].includes(value);
}

/** As in n8n, an array inside comes out as an object, keyed by position. */
function compact(object) {
  const kept = Object.entries(object).filter(([, value]) => !isBlank(value));
  return Object.fromEntries(kept.map(([key, each]) => [key, isObject(each) ? compact(each) : each]));
}

module.exports = {
  isEmpty: isBlank,
  isNotEmpty: (object) => !isBlank(object),
  keys: Object.keys,
  values: Object.values,
  hasField: (object, name) => name in object,
  removeField: (object, name) =>
    name in object ? filterFields(object, (_, key) => key !== String(name)) : object,
  keepFieldsContaining: (object, part) =>
    filterFields(object, containing(part, "keepFieldsContaining")),
  removeFieldsContaining(object, part) {
    const contains = containing(part, "removeFieldsContaining");
    return filterFields(object, (value) => !contains(value));
  },
  compact,
  urlEncode(object) {
    const { URLSearchParams } = require("../modules/url");
    return String(new URLSearchParams(Object.entries(object)));
  },
  toJsonString: (object) => JSON.stringify(object),
  toBoolean: nothing,
  toInt: nothing,
  toFloat: nothing,
  toDateTime: nothing,
};
