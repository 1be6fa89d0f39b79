// Calls the scripts that live beside other nodes' modules.
"use strict";

const { globalEval } = require("./boot");
const { ask } = require("./host");
const { addRow } = require("./rows");

const luxon = new Proxy({}, { get: (_, name) => require("luxon")[name] });
const functions = new Map();

function call(script, name, args) {
  const key = `${script}:${name}`;
  if (!functions.has(key)) {
    const define = globalEval(`(function (luxon, require) {${ask("script")}\nreturn ${name};})`);
    functions.set(key, define(luxon, require));
  }
  return functions.get(key)(...args);
}

/** Its rows are a `{ value }` or an `{ error }` for each list of arguments. */
function callEach(script, name, lists) {
  for (const args of lists) addRow(outcomeOf(script, name, args));
}

function outcomeOf(script, name, args) {
  try {
    return { value: call(script, name, args) };
  } catch (error) {
    return { error: error.message };
  }
}

module.exports = { call, callEach };
