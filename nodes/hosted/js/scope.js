// On whose behalf code is running: which job, which of its items, and which call.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const channel = require("./channel");

const storage = new AsyncLocalStorage();

let dedicated;

const here = () => storage.getStore() ?? dedicated;

/** In a host that will do no other job, whatever runs is that job's. */
function dedicate(job) {
  dedicated = { job, item: 0 };
}

const isLive = () => here()?.job.isOver === false;

/** What a finished job has left running must not act with another's credentials. */
function current() {
  if (!isLive()) throw new Error("The node has finished");
  return here();
}

const within = (changes, work) => storage.run({ ...here(), ...changes }, work);

/** Nodes loop over their items themselves. The parameters that they read show how far they are. */
function reachItem(item) {
  const scope = storage.getStore();
  if (Number.isInteger(item) && item > scope?.item) storage.enterWith({ ...scope, item });
}

async function ask(name, argument) {
  const { job } = current();
  const answer = channel.ask(job.number, name, argument);
  job.questions.add(answer);
  try {
    return await answer;
  } finally {
    job.questions.delete(answer);
  }
}

const askNow = (name, argument) => channel.askNow(current().job.number, name, argument);

const tell = (name, argument) => channel.tell(current().job.number, name, argument);

module.exports = { ask, askNow, current, dedicate, isLive, reachItem, tell, within };
