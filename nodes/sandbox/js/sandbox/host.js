// The two ways to reach Python: a question is answered at once, and a call in a later turn.
"use strict";

const { parse } = require("../values/long-numbers");
const { exchange, toJson } = require("./boot");
const { ExpressionError } = require("./errors");
const { perJob } = require("./per-job");

const calls = perJob(() => ({ unsent: [], unanswered: [] }));

function askInJson(name, args) {
  const { value, error } = parse(exchange(name, args));
  if (error) throw ExpressionError.of(error);
  return value;
}

const ask = (name, ...args) => askInJson(name, toJson(args));

function call(name, ...args) {
  calls().unsent.push([name, JSON.parse(JSON.stringify(args))]);
  return new Promise((resolve, reject) => calls().unanswered.push({ resolve, reject }));
}

function takeCalls() {
  const { unsent } = calls();
  calls().unsent = [];
  return unsent;
}

/** Replies come in the order of the calls. */
function deliver({ value, error }) {
  const { resolve, reject } = calls().unanswered.shift();
  if (!error) resolve(value);
  else reject(Object.assign(new Error(error.message), error.details, { description: error.description }));
}

module.exports = { ask, askInJson, call, takeCalls, deliver };
