// A community node with a dependency. It posts each item, through stepfold or by itself.
"use strict";

const { request } = require("node:http");

const postByItself = (url, body) =>
  new Promise((resolve, reject) => {
    const answered = (reply) =>
      reply.resume().statusCode === 200 ? resolve() : reject(new Error("Refused"));
    request(url, { method: "POST" }, answered).on("error", reject).end(JSON.stringify(body));
  });

class Courier {
  description = {
    name: "courier",
    displayName: "Courier",
    group: ["transform"],
    version: 1,
    defaults: {},
    inputs: ["main"],
    outputs: ["main"],
    properties: [
      { name: "url", type: "string", default: "" },
      { name: "byItself", type: "boolean", default: false },
    ],
  };

  async execute() {
    const items = this.getInputData();
    for (const [item, { json: body }] of items.entries()) {
      const url = this.getNodeParameter("url", item);
      if (this.getNodeParameter("byItself", item)) await postByItself(url, body);
      else await this.helpers.httpRequest({ method: "POST", url, body });
    }
    return [items];
  }
}

module.exports = { Courier };
