// Runs an action node: its own `execute`, or the routing in its description.
"use strict";

const { attachSubNodes } = require("./ai/attached");
const { callTool } = require("./ai/supply");
const { recordingCommands } = require("./commands");
const { FILE_HELPERS } = require("./files");
const { recorded } = require("./http");
const { outputsFromN8n } = require("./items");
const { asParameter } = require("./long_numbers");
const { core, flow } = require("./n8n");
const { reportOpenSockets } = require("./own_sockets");
const { askNow, reachItem, within } = require("./scope");
const { watchTunnels } = require("./tunnels");

class Routing extends core.RoutingNode {
  makeRequest(request, context, item, ...rest) {
    recorded(context);
    return within({ item }, () => super.makeRequest(request, context, item, ...rest));
  }
}

function executeContext(job) {
  const context = job.contextWithItems(core.ExecuteContext);
  const parameter = context.getNodeParameter;
  context.getNodeParameter = (name, item, ...rest) => {
    reachItem(item);
    return asParameter(name, parameter(name, item, ...rest));
  };
  context.getSignedResumeUrl = (query = {}) => askNow("resumeUrl", query);
  context.getWorkflowDataProxy = (item) => variablesOf(job, context, item);
  Object.assign(context.helpers, FILE_HELPERS);
  watchTunnels(context.helpers);
  return context;
}

/** The `$` variables, for a node's own code. */
function variablesOf(job, context, item) {
  const $execution = {
    id: job.order.runId,
    get resumeUrl() {
      return context.getSignedResumeUrl();
    },
  };
  const inSandbox = (name) => job.expressions.inSandbox(`={{ ${String(name)} }}`, item);
  return new Proxy({ $execution }, { get: (own, name) => own[name] ?? inSandbox(name) });
}

function behaviourOf(job, context) {
  const { type, node } = job;
  const custom = type.customOperations?.[node.parameters.resource]?.[node.parameters.operation];
  if (custom) return custom.call(context);
  return type.execute ? job.call("execute", context) : new Routing(context, type).runNode();
}

async function execute(job, given) {
  const { recordsCommands, toolCall } = given ?? {};
  reportOpenSockets(job);
  await job.load();
  if (!toolCall) job.requireParameters(); // n8n checks no sub-node before it runs
  const context = executeContext(job);
  const stopped = attachSubNodes(job, context, given ?? {}).then((called) => ({ called }));
  const isSupplied = toolCall && job.type.supplyData;
  const run = async () => (isSupplied ? callTool(job, given) : behaviourOf(job, context));
  const running = recordsCommands ? recordingCommands(job, context, run) : run();
  const ended = running.then((made) => ({ made }));
  const { made, called } = await Promise.race([ended, stopped]);
  if (called) return { called };
  const outputs = outputsFromN8n(made);
  const until = context.runExecutionData.waitTill?.getTime();
  const isEndless = until === flow.WAIT_INDEFINITELY.getTime();
  return { outputs, waits: until !== undefined, until: isEndless ? undefined : until };
}

/** Loads the node's code and settles its parameters, without running it. */
async function load(job) {
  await job.load();
  return job.type.description.name;
}

module.exports = { execute, executeContext, load };
