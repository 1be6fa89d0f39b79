// A root node, which offers its model the tools that are attached, and runs the first call.
"use strict";

const describe = require("./describe");

const MODEL = { type: "ai_languageModel", maxConnections: 1, required: true };

class Interpreter {
  description = describe("interpreter", ["main", MODEL, "ai_tool"], ["main"]);

  async execute() {
    const model = await this.getInputConnectionData("ai_languageModel", 0);
    const tools = await this.getInputConnectionData("ai_tool", 0);
    const [call] = (await model.bindTools(tools).invoke("Go")).tool_calls;
    const result = await tools.find(({ name }) => name === call.name).invoke(call.args);
    return [[{ json: { result } }]];
  }
}

module.exports = { Interpreter };
