// Which of a driver's methods are commands, for each of n8n's nodes that has a driver.
//
// The node runs once, for all its items and on one connection, so it gives the items that it would
// in n8n. When it is entered again, the journal answers the commands that it has sent before.
"use strict";

const { Recorder } = require("./recorder");

/**
 * Each is given the recorder, and changes the driver before the node runs. One that must run the node
 * itself is also given a function for that, and returns the outputs.
 */
const BY_NAME = {
  ...require("./agent"),
  ...require("./brokers"),
  ...require("./mongo"),
  mySql: require("./mysql").mySql,
  ...require("./postgres"),
  ...require("./services"),
  ...require("./warehouses"),
};

async function recordingCommands(job, context, run) {
  const recorder = new Recorder(job, context);
  try {
    const record = BY_NAME[job.node.type.split(".").at(-1)];
    return await (record(recorder, run) ?? run());
  } finally {
    await recorder.close();
  }
}

module.exports = { recordingCommands };
