// A chat model that is built on n8n's SDK for such nodes.
"use strict";

const { supplyModel } = require("@n8n/ai-node-sdk");
const describe = require("./describe");

class ParrotModel {
  description = describe("parrotModel", [], ["ai_languageModel"], [
    { name: "url", displayName: "URL", type: "string", default: "" },
  ]);

  async supplyData(item) {
    const baseUrl = this.getNodeParameter("url", item);
    return supplyModel(this, { type: "openai", baseUrl, apiKey: "none", model: "parrot" });
  }
}

module.exports = { ParrotModel };
