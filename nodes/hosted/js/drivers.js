// What n8n's own triggers leave undone: noticing that a connection is lost, and keeping a message
// until its run is stored. A trigger has a host to itself, so its driver can be changed in place.
"use strict";

const { hash } = require("node:crypto");
const { subscribe } = require("node:diagnostics_channel");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const { around, installed, nodeModule } = require("./n8n");
const { askNow } = require("./scope");

const PREFETCH = 50;
const TRIGGER_CHECK_MS = 1000;
const FIND_TRIGGER = `select from pg_catalog.pg_trigger
  where tgrelid = to_regclass(format('%I.%I', $1::text, $2::text)) and tgname = $3::name`;

function imap({ context, warn }) {
  const { prototype } = installed("@n8n/imap").ImapSimple;
  // What came while nobody listened would have to wait for the next mail.
  around(prototype, "onArrival", (onArrival, handler) => onArrival(handler).catchUp());
  // The node notes the last UID just after it emits, and marks mail as read before.
  around(context, "emit", (emit, ...given) => process.nextTick(emit, ...given));
  // A UID counts only in its own mailbox. In another, the node would pass over the mail below it.
  around(context, "getCredentials", async (get, ...given) => {
    const login = await get(...given);
    const mailbox = hash("sha256", `${login.host} ${login.user} ${context.getNodeParameter("mailbox")}`);
    const kept = context.getWorkflowStaticData("node");
    if (kept.mailbox && kept.mailbox !== mailbox) delete kept.lastMessageUid;
    kept.mailbox = mailbox;
    return login;
  });
  let marking;
  around(prototype, "addFlags", (addFlags, ...given) => {
    marking = new Promise(setImmediate)
      .then(() => addFlags(...given))
      .catch((error) => warn("Mail could not be marked as read", { error }));
  });
  return { beforeClose: () => marking };
}

/** The node would go deaf without a word, if its connection broke or its trigger were dropped. */
function postgres({ context, fail, warn }) {
  const { pg, as } = installed("pg-promise")();
  const parameter = (name, otherwise) =>
    context.getNodeParameter(name, otherwise, { extractValue: true });
  const closing = new AbortController();
  let own, watching;

  const functions = nodeModule("Postgres/PostgresTrigger.functions");
  around(functions, "pgTriggerFunction", (create, db, options, ...names) => {
    const createAgain = (other) => create(other, { ...options, replaceIfExists: true }, ...names);
    own = { name: names[1], createAgain };
    return create(db, options, ...names);
  });

  // n8n gives its trigger the same name, and drops it when it stops listening. The node's pool is
  // closed once it is idle, so this asks on the connection that listens.
  async function keepTrigger(client) {
    const place = [parameter("schema", "public"), parameter("tableName")];
    for (;;) {
      await sleep(TRIGGER_CHECK_MS, null, { signal: closing.signal });
      if ((await client.query(FIND_TRIGGER, [...place, own.name])).rowCount > 0) continue;
      await own.createAgain({ any: (query, values) => client.query(as.format(query, values)) });
      warn(
        `The trigger ${own.name} on ${place.join(".")} was dropped, as n8n does when it stops ` +
          "listening, and has been made again. Changes made in between were not heard",
      );
    }
  }

  around(pg.Client.prototype, "on", function (on, event, listener) {
    if (event === "notification") {
      on("error", fail);
      watching ??= own && keepTrigger(this).catch((error) => closing.signal.aborted || fail(error));
    }
    return on(event, listener);
  });
  return {
    beforeClose() {
      closing.abort();
      return watching;
    },
  };
}

/** The node would try for a quarter of an hour, and then give up without a word. */
function redis({ fail }) {
  around(nodeModule("Redis/utils"), "setupRedisClient", (setUp, ...given) =>
    setUp(...given).on("error", fail),
  );
}

/** What the broker has kept for a session may come, and be acknowledged, before the node listens. */
function mqtt({ fail }) {
  const { prototype } = installed("mqtt").MqttClient;
  const { promise: listening, resolve } = Promise.withResolvers();
  around(prototype, "on", (on, event, listener) => {
    if (event === "message") resolve();
    return on(event, listener);
  });
  around(prototype, "emit", function (emit, event, ...given) {
    if (event === "close") fail(new Error("The connection to the broker was closed"));
    if (event === "error") fail(given[0]);
    if (event !== "message" || this.listenerCount(event) > 0) return emit(event, ...given);
    listening.then(() => emit(event, ...given));
    return true;
  });
  prototype.handleMessage = (packet, acknowledge) => listening.then(() => acknowledge());
}

/** The node would take a whole backlog at once, and its acknowledgements would lag far behind. */
function rabbitmq() {
  const functions = nodeModule("RabbitMQ/GenericFunctions");
  around(functions, "rabbitmqConnectQueue", async (connect, queue, options) => {
    const channel = await connect(queue, options);
    // Otherwise it would also limit how many runs there are at once.
    if ((options.acknowledge ?? "immediately") === "immediately") await channel.prefetch(PREFETCH);
    return channel;
  });
}

/** A stream that breaks is left to the driver, which asks for it again from its last event. */
function sse({ fail, warn }) {
  // The address is the workflow's, so the rules for its HTTP requests hold.
  subscribe("net.client.socket", ({ socket }) =>
    socket.on("connectionAttempt", (address) => askNow("allowAddress", address)),
  );
  const { promise: opened, resolve } = Promise.withResolvers();
  let state = "new";
  const watch = (source) => {
    source.on("open", () => resolve((state = "open")));
    source.on("error", ({ status, message = "it ended" }) => {
      const error = new Error(status ? `The server answered ${status} ${message}` : message);
      if (state === "new" || status < 500) fail(error);
      else if (state === "open") warn("The stream is being asked for again", { error });
      state = "broken";
    });
  };
  around(installed("eventsource").prototype, "addEventListener", function (add, event, listener) {
    watch(this);
    add(event, (message) => {
      try {
        listener(message);
      } catch (error) {
        warn("An event started no run", { error });
      }
    });
  });
  return { opened };
}

/** It tells only of files that workflows may use, which leaves out stepfold's own database. */
function localFile({ context, fail, warn }) {
  const watched = String(context.getNodeParameter("path"));
  if (!path.isAbsolute(watched)) throw new Error(`The path ${watched} is not absolute`);
  askNow("allowPath", watched);
  around(context, "emit", (emit, outputs) => {
    try {
      askNow("allowPath", outputs[0][0].json.path);
    } catch {
      return;
    }
    emit(outputs);
  });

  const { promise: opened, resolve } = Promise.withResolvers();
  around(installed("chokidar").FSWatcher.prototype, "emit", (emit, event, ...given) => {
    if (event === "ready") resolve();
    if (event !== "error") return emit(event, ...given);
    const [error] = given;
    if (error.code === "ERR_ACCESS_DENIED") warn(`${error.resource} is not allowed, nor watched`);
    else fail(error);
    return true;
  });
  return { opened };
}

const BY_TYPE = new Map([
  ["n8n-nodes-base.emailReadImap", imap],
  ["n8n-nodes-base.localFileTrigger", localFile],
  ["n8n-nodes-base.mqttTrigger", mqtt],
  ["n8n-nodes-base.postgresTrigger", postgres],
  ["n8n-nodes-base.rabbitmqTrigger", rabbitmq],
  ["n8n-nodes-base.redisTrigger", redis],
  ["n8n-nodes-base.sseTrigger", sse],
]);

/** May give `opened`, if that is later than the node says, and `beforeClose`. */
const watchDriver = (type, trigger) => BY_TYPE.get(type)?.(trigger) ?? {};

module.exports = { watchDriver };
