// Finds out whether a user's code changed the built-in objects, which the next node would share.
"use strict";

const { perJob } = require("./per-job");

const { defineProperty, deleteProperty, getOwnPropertyDescriptor, getPrototypeOf, isExtensible, ownKeys } = Reflect;
const { hasOwn, is } = Object;

const records = [];
const recorded = new Set([globalThis]);
let unrecorded = [
  [][Symbol.iterator](),
  ""[Symbol.iterator](),
  new Map().entries(),
  new Set().values(),
  async () => {},
  function* () {},
].map(getPrototypeOf);
let globals;

const own = perJob(() => ({ isGuarded: false, added: [] }));

/** A job that waits gets back the globals that it had added. */
function resume() {
  const { added } = own();
  for (let at = 0; at < added.length; at++) defineProperty(globalThis, added[at][0], added[at][1]);
  added.length = 0;
}

/** Methods are compared, but not looked into. */
const holdsState = (value) =>
  typeof value === "function" ? hasOwn(value, "prototype") : typeof value === "object" && value !== null;

function describe(object) {
  const keys = ownKeys(object);
  const properties = keys.map((key) => getOwnPropertyDescriptor(object, key));
  return { object, keys, properties, parent: getPrototypeOf(object), open: isExtensible(object) };
}

function record(values) {
  for (const value of values) {
    if (!holdsState(value) || recorded.has(value)) continue;
    recorded.add(value);
    const description = describe(value);
    records.push(description);
    record([description.parent, ...description.properties.map((property) => property.value)]);
  }
}

/** Adds objects that users' code can reach, before it does. */
function watch(...values) {
  // Once any job has been guarded, it may be waiting, and reach them in its next turn.
  if (records.length) record(values);
  else unrecorded.push(...values);
}

/** Adds globals for good. */
function defineGlobals(descriptors) {
  Object.defineProperties(globalThis, descriptors);
  if (globals) describeGlobals();
}

function describeGlobals() {
  globals = describe(globalThis);
  globals.known = Object.create(null);
  for (const key of globals.keys) globals.known[key] = true;
  watch(...globals.properties.map((property) => property.value));
}

/** Call before running code that can change things. */
function guard() {
  if (!globals) describeGlobals();
  record(unrecorded);
  unrecorded = [];
  own().isGuarded = true;
}

// These two run after the code, so they use no method or iterator that it could have replaced.

function isUnchanged({ object, keys, properties, parent, open }) {
  if (ownKeys(object).length !== keys.length) return false;
  if (getPrototypeOf(object) !== parent || isExtensible(object) !== open) return false;
  for (let at = 0; at < keys.length; at++) {
    const was = properties[at];
    const now = getOwnPropertyDescriptor(object, keys[at]);
    if (!now || !is(now.value, was.value) || now.get !== was.get || now.set !== was.set) return false;
    if (now.writable !== was.writable || now.enumerable !== was.enumerable) return false;
  }
  return true;
}

/** Removes the globals that the code added. False if the context must not be used again. */
function restore() {
  const { isGuarded, added } = own();
  if (!isGuarded) return true;
  const keys = ownKeys(globalThis);
  for (let at = 0; at < keys.length; at++) {
    if (globals.known[keys[at]]) continue;
    added[added.length] = [keys[at], getOwnPropertyDescriptor(globalThis, keys[at])];
    deleteProperty(globalThis, keys[at]);
  }
  for (let at = 0; at < records.length; at++) {
    if (!isUnchanged(records[at])) return false;
  }
  return isUnchanged(globals);
}

module.exports = { watch, defineGlobals, guard, restore, resume };
