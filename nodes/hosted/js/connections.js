// Runs a trigger that keeps a connection open. The job has its host to itself.
"use strict";

const channel = require("./channel");
const { watchDriver } = require("./drivers");
const { outputsFromN8n } = require("./items");
const { core } = require("./n8n");
const scope = require("./scope");
const { heard, warn } = require("./warnings");

/** How long a node whose connection has failed may take to clean up. */
const CLEAN_UP_MS = 2000;

/** Works out what the node has done to its static data since stepfold was last told. */
class StaticData {
  #told = {};

  constructor(job) {
    this.kinds = job.staticData;
    const read = job.workflow.getStaticData;
    job.workflow.getStaticData = (kind) => {
      const data = read(kind);
      this.#told[kind] ??= structuredClone(data);
      return data;
    };
  }

  takeEdits() {
    const edits = {};
    for (const [kind, data] of Object.entries(this.kinds)) {
      const [before, now] = [this.#told[kind], JSON.parse(JSON.stringify(data))];
      const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key]);
      const changed = Object.entries(now).filter(differs);
      const removed = Object.keys(before).filter((key) => !Object.hasOwn(now, key));
      if (changed.length + removed.length > 0) {
        edits[kind] = { changed: Object.fromEntries(changed), removed };
      }
      this.#told[kind] = now;
    }
    return edits;
  }

  save() {
    const edits = this.takeEdits();
    if (Object.keys(edits).length > 0) scope.askNow("save", edits);
  }
}

/** As much of n8n's record of an execution as triggers read. */
function executionOf(status) {
  const error = status === "success" ? undefined : { message: `The run ended as ${status}` };
  return { status, finished: !error, data: { resultData: { error, runData: {} } } };
}

function emitter(staticData) {
  const awaited = new Map();
  channel.notices.on("ended", ({ runId, status }) => {
    awaited.get(runId)(status);
    awaited.delete(runId);
  });

  // It blocks until the run is on disk, since nodes acknowledge their message once it returns.
  return (outputs, responded, done) => {
    const settle = (status) => {
      responded?.resolve({});
      done?.resolve(executionOf(status));
    };
    // Some nodes note how far they are only afterwards.
    setImmediate(() => scope.isLive() && staticData.save());
    if (!outputs?.[0]?.length) return settle("success");

    const awaitsEnding = Boolean(responded || done);
    const [items] = outputsFromN8n(outputs);
    const emission = { items, staticData: staticData.takeEdits(), awaitsEnding };
    const runId = scope.askNow("emit", emission);
    if (awaitsEnding) awaited.set(runId, settle);
  };
}

function triggerContext(job, occasion, staticData, fail) {
  const emit = emitter(staticData);
  const emitOrHalt = (...given) => {
    try {
      emit(...given);
    } catch (error) {
      // This never returns, since stepfold kills the host instead of answering.
      const message = `What the node emitted cannot be used: ${error.message}`;
      scope.askNow("crashed", { message });
    }
  };
  const warnOfMessage = (error) => warn("A message started no run", { error });
  return heard(job.context(core.TriggerContext, occasion, emitOrHalt, fail, warnOfMessage));
}

async function listen(job, { occasion, beatMs }) {
  scope.dedicate(job);
  const closing = new Promise((resolve) => channel.notices.once("close", resolve));
  const { promise: failure, reject: fail } = Promise.withResolvers();
  await job.load();
  job.requireParameters();
  if (!job.type.trigger) throw new Error("The node has no way to listen");

  const staticData = new StaticData(job);
  const context = triggerContext(job, occasion, staticData, fail);
  const driver = watchDriver(job.node.type, { context, fail, warn });
  const connection = await Promise.race([job.call("trigger", context), failure]);
  const close = async () => {
    await driver.beforeClose?.();
    await connection?.closeFunction?.();
  };
  try {
    await Promise.race([driver.opened, failure]);
    staticData.save();
    scope.askNow("opened");
    setInterval(() => channel.tell(job.number, "alive"), beatMs);
    await Promise.race([closing, failure]);
  } catch (error) {
    const patience = new Promise((resolve) => setTimeout(resolve, CLEAN_UP_MS));
    await Promise.race([close().catch(() => {}), patience]);
    throw error;
  }
  await close();
}

module.exports = { listen };
