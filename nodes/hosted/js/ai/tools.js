// The tools that are attached to a node. Each call of one is a step, as ../../ai/sub_nodes.py tells.
"use strict";

const { flow } = require("../n8n");
const { langchain } = require("./langchain");

/** Its older agents write a tool's input themselves, and learn its form from the description. */
const WRITES_TEXT = "@n8n/n8n-nodes-langchain.agent";

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

const takesText = (schema) => Object.keys(schema.properties ?? {}).join() === "input";

const parsed = (text) => flow.jsonParse(text, { fallbackValue: text });

/** Nodes hand over an argument named `input` bare, as LangChain's text tools take it. */
function argumentsOf(given, schema) {
  const own = given?.type === "tool_call" ? given.args : given;
  const value = typeof own === "string" && !takesText(schema) ? parsed(own) : own;
  const isBare = schema.properties?.input && !(isObject(value) && "input" in value);
  return (isBare ? { input: value } : value) ?? {};
}

function standIn({ name, description, schema }, node, invoke) {
  const { DynamicStructuredTool, DynamicTool } = langchain("@langchain/core/tools");
  if (node.type === WRITES_TEXT) {
    const form = ` Its input is JSON that fits this schema: ${JSON.stringify(schema)}`;
    const told = takesText(schema) ? description : description + form;
    return Object.assign(new DynamicTool({ name, description: told, func: invoke }), { invoke });
  }
  // Vendors hold a model strictly to a schema only if it is closed.
  const fields = { name, description, schema: { additionalProperties: false, ...schema }, invoke };
  return Object.assign(new DynamicStructuredTool({ ...fields, func: invoke }), fields);
}

/** `called` settles with the first call that has no result yet. The node never goes on from there. */
function lendTools(node, { tools = [], results = [] }) {
  const { promise: called, resolve: stop } = Promise.withResolvers();
  let made = 0;
  async function call({ name, schema }, given) {
    if (made < results.length) return results[made++];
    stop({ id: `call_${made + 1}`, name, arguments: argumentsOf(given, schema) });
    return new Promise(() => {});
  }
  return {
    called,
    standIns: () => tools.map((tool) => standIn(tool, node, (given) => call(tool, given))),
  };
}

module.exports = { lendTools };
