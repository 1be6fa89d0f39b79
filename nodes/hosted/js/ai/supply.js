// Has a sub-node supply its LangChain object, and uses that once.
"use strict";

const { core } = require("../n8n");
const { attachSubNodes } = require("./attached");
const METHODS = require("./methods");

function supplyContext(job, kind) {
  const context = job.contextWithItems(core.SupplyDataContext, kind);
  // These would fill n8n's own log of a sub-node's runs. A loader reads its input back from there.
  context.addOutputData = () => {};
  context.addInputData = (as, items) => {
    context.inputData[as] = items;
    return { index: 0 };
  };
  return context;
}

async function useSupplied(job, given) {
  const context = supplyContext(job, given.kind);
  attachSubNodes(job, context, given);
  const { response, closeFunction } = await job.type.supplyData.call(context, 0);
  if (closeFunction) job.closers.push(closeFunction);
  return METHODS[given.method](response, given.arguments ?? {}, job);
}

/** A tool without `supplyData` is an ordinary node, whose parameters say what it takes. */
function asOrdinaryTool({ node, type }) {
  const description = node.parameters.toolDescription || type.description.description;
  return [{ name: node.name, description, schema: {} }];
}

async function supply(job, given) {
  await job.load();
  return job.type.supplyData ? useSupplied(job, given) : asOrdinaryTool(job);
}

/** The node's outputs, in the step of its call. */
async function callTool(job, given) {
  const asked = { ...given, kind: "ai_tool", method: "callTool", arguments: given.toolCall };
  return [[{ json: { response: await useSupplied(job, asked) }, pairedItem: 0 }]];
}

module.exports = { callTool, supply };
