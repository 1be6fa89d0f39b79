// A community node that does, and misdoes, what the tests of the host need.
"use strict";

const { execFileSync } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const { NodeOperationError } = require("n8n-workflow");

const OPERATIONS = {
  identify: () => ({ pid: process.pid, env: process.env }),
  echo: (value) => ({ value, type: value?.constructor.name }),
  exit: () => process.exit(1),
  spin() {
    for (;;);
  },
  spinIn(pid) {
    while (String(process.pid) === pid);
    return {};
  },
  stall: () => new Promise(() => {}),
  throwLater: () => new Promise(() => setTimeout(() => JSON.parse("{"))),
  circle(value) {
    return (value.self = value);
  },
  read: (path) => ({ text: fs.readFileSync(path, "utf8") }),
  async copy([from, to]) {
    await this.helpers.writeContentToFile(to, await this.helpers.createReadStream(from));
    return {};
  },
  async temporary() {
    const { path, cleanup } = await require("tmp-promise").file();
    await cleanup();
    return { path };
  },
  fonts: async () => ({ fonts: await require("get-system-fonts")() }),
  shell: () => ({ text: execFileSync("echo", ["hello"], { encoding: "utf8" }) }),
  fetch: async (url) => (await fetch(url)).json(),
  credential(type) {
    return this.getCredentials(type);
  },
  get(url) {
    return this.helpers.httpRequestWithAuthentication.call(this, "probeApi", { url });
  },
  async order(url) {
    const { key } = await this.getCredentials("probeApi");
    const post = (path, body) => this.helpers.httpRequest({ method: "POST", url: url + path, body });
    const { data } = await post("/v2/login", { user: "ada", password: key });
    const made = { id: randomUUID(), luck: Math.random() };
    const order = { ...made, at: String(process.hrtime.bigint()), grant_type: "research" };
    await post("/orders", { ...order, session: data.sessionId });
    await post("/payments", order);
    return made;
  },
  async shakeHands(url) {
    const { key } = await this.getCredentials("probeApi");
    const { data } = await this.helpers.httpRequest({ method: "POST", url: `${url}/hello`, body: { key } });
    return this.helpers.httpRequest({ method: "POST", url: `${url}/do/${data}`, qs: { s: data } });
  },
  async wait(url) {
    const post = (path, body) => this.helpers.httpRequest({ method: "POST", url: url + path, body });
    await post("/before", { id: randomUUID() });
    await post("/slow", {});
    const { key } = await this.getCredentials("probeApi");
    return { pid: process.pid, zone: require("luxon").DateTime.now().zoneName, size: key.length };
  },
  count() {
    const kept = this.getWorkflowStaticData("node");
    return { count: (kept.count = (kept.count ?? 0) + 1) };
  },
};

class Probe {
  description = {
    name: "probe",
    displayName: "Probe",
    group: ["transform"],
    version: 1,
    defaults: {},
    inputs: '={{ ["main"] }}',
    outputs: ["main"],
    credentials: [{ name: "probeApi", required: false }],
    properties: [
      {
        name: "operation",
        type: "options",
        default: "identify",
        options: Object.keys(OPERATIONS).map((value) => ({ name: value, value })),
      },
      { name: "value", type: "string", default: "" },
      { name: "explains", type: "boolean", default: false },
      { name: "tone", type: "string", default: "plain", required: true },
      {
        name: "reason",
        displayName: "Reason",
        type: "string",
        default: "",
        required: true,
        displayOptions: { show: { tone: ["plain"], explains: [true] } },
      },
    ],
  };

  async execute() {
    const made = [];
    for (const item of this.getInputData().keys()) {
      const operation = OPERATIONS[this.getNodeParameter("operation", item)];
      try {
        made.push({ json: await operation.call(this, this.getNodeParameter("value", item)) });
      } catch (error) {
        throw new NodeOperationError(this.getNode(), error.message, { itemIndex: item });
      }
    }
    return [made];
  }
}

module.exports = { Probe };
