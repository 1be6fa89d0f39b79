// Takes jobs through their turns. boot.js calls `turn`, lets every promise go as far as it can,
// sends the job's `state`, and then calls `tidy`.
"use strict";

const longNumbers = require("../values/long-numbers");
const { toJson } = require("./boot");
require("./like-node");
const clock = require("./clock");
const { failureOf } = require("./errors");
const host = require("./host");
const perJob = require("./per-job");
const pristine = require("./pristine");
require("./random");
const { lastPart } = require("./rows");

/** By their numbers. It has no methods that code could replace. */
const waiting = Object.create(null);
let job;

/** The number of the job that a letter is for, and its messages. */
function read(text) {
  if (longNumbers.areMany() && !Object.keys(waiting).length) longNumbers.forget();
  const letter = longNumbers.parse(text);
  for (let at = 0; at < letter[1].length; at++) delete waiting[letter[1][at]];
  return { number: letter[0], messages: letter[2] };
}

function start({ function: named, arguments: given }, own) {
  const [module, name] = named.split(":");
  const result = require(module)[name](...given);
  if (!(result instanceof Promise)) return void (own.outcome = { value: result ?? null });
  result.then(
    (value) => (own.outcome ??= { value: value ?? null }),
    (thrown) => (own.outcome ??= { error: failureOf(thrown) }),
  );
}

function turn(number, sent) {
  const message = sent.replay ?? sent;
  job = waiting[number] ?? { number, values: { __proto__: null }, outcome: undefined, isWaiting: false };
  delete waiting[number];
  try {
    perJob.enter(job.values);
    pristine.resume();
    clock.beginTurn(message, sent.clock);
    if (message.function) start(message, job);
    else if (message.reply) host.deliver(message.reply);
    else clock.fireTimer();
  } catch (thrown) {
    job.outcome = { error: failureOf(thrown) };
  }
}

function state() {
  job.isWaiting = !job.outcome;
  const calls = host.takeCalls();
  if (job.isWaiting) return toJson({ calls, sleepMs: clock.untilNextTimer(), clock: clock.readings() });
  try {
    if (job.outcome.error) return toJson({ error: job.outcome.error, calls });
    return `{"value":${toJson(job.outcome.value) ?? "null"},"rows":${lastPart()},"calls":${toJson(calls)}}`;
  } catch (thrown) {
    return toJson({ error: failureOf(thrown) });
  }
}

/** False if the job has changed the context, so that no other may use it. */
function tidy() {
  if (job.isWaiting) {
    waiting[job.number] = job;
    clock.keepSettings();
  }
  job = undefined;
  const isClean = pristine.restore();
  if (isClean) perJob.leave();
  return isClean;
}

module.exports = { read, turn, state, tidy, isWaiting: () => job.isWaiting };
