// Takes a job through its turns. The first character of a state tells the worker what is left:
// "~" the job waits, "=" it is over, "!" it is over and has spoiled the context.
"use strict";

const longNumbers = require("../values/long-numbers");
const timestamps = require("../values/timestamps");
const { toJson } = require("./boot");
require("./like-node");
const clock = require("./clock");
const { failureOf } = require("./errors");
const host = require("./host");
const pristine = require("./pristine");
const random = require("./random");

let job;

/** The messages of a turn. Jobs that begin in one turn share their long numbers. */
function read(text) {
  if (!job) longNumbers.forget();
  return longNumbers.parse(text);
}

function end(outcome) {
  let state;
  try {
    state = toJson({ ...outcome, calls: host.takeCalls() });
  } catch (thrown) {
    state = toJson({ error: failureOf(thrown) });
  }
  job = undefined;
  return (pristine.restore() ? "=" : "!") + state;
}

/** The state, unless the function gave a promise. */
function start(message) {
  const started = (job = {});
  clock.reset(message.zone);
  host.reset();
  random.reset();
  timestamps.reset();
  const [module, name] = message.function.split(":");
  const result = require(module)[name](...message.arguments);
  if (!(result instanceof Promise)) return end({ value: result ?? null });
  result.then(
    (value) => (started.outcome ??= { value: value ?? null }),
    (thrown) => (started.outcome ??= { error: failureOf(thrown) }),
  );
  return "";
}

function turn(message) {
  clock.setNow(message.now);
  try {
    if (message.function) return start(message);
    if (message.reply) host.deliver(message.reply);
    else clock.fireTimer();
  } catch (thrown) {
    return end({ error: failureOf(thrown) });
  }
  return "";
}

/** The state, once every promise has gone as far as it can. */
function rest() {
  if (job.outcome) return end(job.outcome);
  return "~" + toJson({ calls: host.takeCalls(), sleepMs: clock.untilNextTimer() });
}

module.exports = { read, turn, rest };
