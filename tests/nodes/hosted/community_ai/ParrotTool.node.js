// A tool that is built on the LangChain that n8n lends, and whose own name ends with "Tool".
"use strict";

const { DynamicStructuredTool } = require("@langchain/core/tools");
const describe = require("./describe");

class ParrotTool {
  description = describe("parrotTool", [], ["ai_tool"]);

  async supplyData() {
    const properties = { word: { type: "string" }, times: { type: "number" } };
    const schema = { type: "object", properties, required: ["word", "times"] };
    const func = async ({ word, times }) => word.repeat(times);
    const fields = { name: "repeat", description: "Repeats", schema, func };
    return { response: new DynamicStructuredTool(fields) };
  }
}

module.exports = { ParrotTool };
