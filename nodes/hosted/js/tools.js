// The tools that are attached to a node. Each call of one is a step, as ../vendor.py tells.
"use strict";

const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

/** The OpenAI node hands over an argument named `input` bare, as LangChain's text tools take it. */
const argumentsOf = (given, schema) =>
  schema.properties?.input && !(isObject(given) && "input" in given) ? { input: given } : given;

/** Settles with the first call that has no result yet. The node never goes on from there. */
function lendTools(context, { tools = [], results = [] }) {
  const { promise: called, resolve: stop } = Promise.withResolvers();
  let made = 0;
  const standIn = ({ name, description, schema }) => ({
    name,
    description,
    // Vendors hold a model strictly to a schema only if it is closed.
    schema: { additionalProperties: false, ...schema },
    async invoke(given) {
      if (made < results.length) return results[made++];
      stop({ id: `call_${made + 1}`, name, arguments: argumentsOf(given, schema) ?? {} });
      return new Promise(() => {});
    },
  });
  context.getInputConnectionData = async (kind) => (kind === "ai_tool" ? tools.map(standIn) : []);
  return called;
}

module.exports = { lendTools };
