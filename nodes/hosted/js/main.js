// The host: does jobs for ../process.py, any number of them at once.
"use strict";

require("./chance");
require("./files").resolveLinksNatively();
require("./long_numbers");

const fs = require("node:fs");
const { execute, load } = require("./actions");
const { adaptFor } = require("./adaptations");
const { lendToCommunityPackages } = require("./ai/langchain");
const { supply } = require("./ai/supply");
const { keepFilesInStepfold } = require("./binary");
const channel = require("./channel");
const { obeyClocksOfJobs } = require("./clock");
const { listen } = require("./connections");
const { lockThroughStepfold } = require("./credentials");
const http = require("./http");
const { Job, keepZonesApart } = require("./job");
const scope = require("./scope");
const { sendAhead } = require("./transfers");

const TASKS = { execute, listen, load, supply, ...require("./triggers"), ...require("./signing") };

const NOT_JSON = "The node's result is not JSON";

/** Node's refusals name its own options, and its errors may name the folder of the packages. */
const inOurWords = (message) =>
  message
    .replaceAll(`${process.env.STEPFOLD_PACKAGES}/`, "")
    .replace(/--allow-fs-(read|write)/, "--allow-files")
    .replace("--allow-child-process", "--allow-commands");

function failureOf(error) {
  const text = (value) => (typeof value === "string" && value ? value : undefined);
  const itemIndex = error?.context?.itemIndex;
  const description = text(error?.description) ?? text(error?.messages?.join("\n"));
  const httpCode = Number.isInteger(error?.httpCode) ? error.httpCode : text(error?.httpCode);
  return {
    message: inOurWords(text(error?.message) ?? String(error)),
    description: description && inOurWords(description),
    itemIndex: Number.isInteger(itemIndex) ? itemIndex : undefined,
    details: error?.name === "NodeApiError" ? { name: error.name, httpCode } : undefined,
  };
}

function notJson(error) {
  throw error instanceof TypeError ? new Error(`${NOT_JSON}: ${error.message}`) : error;
}

async function outcomeOf(job) {
  try {
    adaptFor(job.order.node);
    const closeAll = () => Promise.allSettled(job.closers.map(async (close) => close()));
    const value = await TASKS[job.order.task](job, job.order.given).finally(closeAll);
    if (value?.outputs) {
      value.outputs = await Promise.all(value.outputs.map(sendAhead)).catch(notJson);
    }
    return { value, staticData: job.staticData };
  } catch (error) {
    const failure = failureOf(error);
    const saysNoMore = [undefined, failure.message].includes(failure.description);
    const cause = job.connectionError?.message;
    if (saysNoMore && cause) failure.description = cause;
    return { error: failure };
  }
}

const jobs = new Map();

async function begin(number, order) {
  const job = new Job(number, order);
  if (order.clock) obeyClocksOfJobs();
  jobs.set(number, job);
  const outcome = await scope.within({ job, item: 0 }, () => outcomeOf(job));
  // A node that fails may leave requests under way, whose replies still belong in the log.
  while (job.questions.size > 0) {
    await Promise.allSettled(job.questions);
    await new Promise(setImmediate);
  }
  drop(number);
  try {
    channel.tell(number, "done", outcome);
  } catch (error) {
    channel.tell(number, "done", { error: { message: `${NOT_JSON}: ${error.message}` } });
  }
}

function drop(number) {
  if (jobs.has(number)) jobs.get(number).isOver = true;
  jobs.delete(number);
}

// Connections that earlier jobs have left open may break at any time, which harms nobody.
process.on("uncaughtException", (error) => {
  if (scope.isLive()) scope.tell("crashed", failureOf(error));
});
process.on("unhandledRejection", () => {});
process.on("exit", () => fs.rmSync(process.env.HOME, { recursive: true, force: true }));

http.takeOver();
lockThroughStepfold();
keepFilesInStepfold();
keepZonesApart();
lendToCommunityPackages();
channel.listen({ begin, drop });
channel.tell(0, "ready");
