// LangChain's memories for Zep and Motorhead go on as if a write that failed had worked. So their
// clients are watched here. Each memory has a client of its own, and serves one use.
"use strict";

const { around } = require("../n8n");

/** By the names of both of Zep's clients: that for its cloud, and that for a server of one's own. */
const ZEP_WRITES = ["add", "addMemory"];
const ZEP_DELETES = ["delete", "deleteMemory"];

const isMotorhead = (memory) => memory.constructor.name === "MotorheadMemory";

function unlessAlreadyGone(error) {
  if (error.constructor.name !== "NotFoundError") throw error;
}

async function askMotorhead(call, ...given) {
  const { ok, status } = await call(...given);
  if (!ok) throw new Error(`Motorhead answered ${status}, and may not have made the change`);
}

/** Throws if the server has not taken what `change` sends. No client sends a write twice. */
async function changeOnServer(memory, change) {
  const sent = [];
  const client = memory.zepClient ?? (await memory.zepClientPromise);
  const zep = client?.memory ?? {};
  // The cloud's client would make a new one each time that it is read.
  if (client) Object.defineProperty(client, "memory", { value: zep });
  function watch(names, send) {
    for (const name of names.filter((each) => each in zep)) {
      around(zep, name, (...given) => {
        sent.push(send(...given));
        return sent.at(-1);
      });
    }
  }
  watch(ZEP_WRITES, (add, session, messages) => add(session, messages, { maxRetries: 0 }));
  watch(ZEP_DELETES, (remove, session) => remove(session).catch(unlessAlreadyGone));
  if (memory.caller) memory.caller.maxRetries = 0;
  if (isMotorhead(memory)) around(memory.caller, "call", askMotorhead);
  await change();
  await Promise.all(sent);
}

/** LangChain clears only its own copy of a Motorhead session. */
function clear(memory) {
  if (!isMotorhead(memory)) return memory.clear();
  const url = `${memory.url}/sessions/${memory.sessionId}/memory`;
  const signal = AbortSignal.timeout(memory.timeout);
  return memory.caller.call(fetch, url, { method: "DELETE", headers: memory._getHeaders(), signal });
}

module.exports = { changeOnServer, clear };
