// The two ways to reach Python: a question is answered at once, and a call in a later turn.
"use strict";

const { parse } = require("../values/long-numbers");
const { exchange } = require("./boot");
const { ExpressionError } = require("./errors");

let unsent = [];
let unanswered = [];

function ask(name, ...args) {
  const { value, error } = parse(exchange(name, args));
  if (error) throw ExpressionError.of(error);
  return value;
}

function call(name, ...args) {
  unsent.push([name, JSON.parse(JSON.stringify(args))]);
  return new Promise((resolve, reject) => unanswered.push({ resolve, reject }));
}

function takeCalls() {
  const calls = unsent;
  unsent = [];
  return calls;
}

/** Replies come in the order of the calls. */
function deliver({ value, error }) {
  const { resolve, reject } = unanswered.shift();
  if (!error) resolve(value);
  else reject(Object.assign(new Error(error.message), error.details, { description: error.description }));
}

function reset() {
  unanswered = [];
}

module.exports = { ask, call, takeCalls, deliver, reset };
