// zep_cloud.js SCRIPTS URL: saves an exchange there, and prints the error. The node has no way to
// name another address than Zep's own, and its client does not send through stepfold.
"use strict";

const [scripts, environment] = process.argv.slice(2);
const { langchain } = require(`${scripts}/ai/langchain`);
const { changeOnServer } = require(`${scripts}/ai/memories`);

const { ZepCloudMemory } = langchain("@langchain/community/memory/zep_cloud");
const memory = new ZepCloudMemory({ sessionId: "ann", apiKey: "key" });
memory.zepClient = new memory.zepClient.constructor({ apiKey: "key", environment });
const save = () => memory.saveContext({ input: "Hi" }, { output: "OK" });
changeOnServer(memory, save).catch((error) => console.log(error.message));
