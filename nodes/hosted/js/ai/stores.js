// Where n8n's vector stores would lose documents or wait for ever, and what they do instead.
"use strict";

const { around, installed } = require("../n8n");
const { current, isLive } = require("../scope");
const { PACKAGE, aiNodeModule } = require("./langchain");

const CLEARING_OPTIONS = ["clearCollection", "clearNamespace", "clearStore", "overwriteDocuments"];

/**
 * A store reads its option to clear for each batch, and so would keep only the last. Here the
 * option is on for the first batch that goes to each place. In version 1, each item has a batch,
 * and its expressions may name another place.
 */
function clearOnce(job, context) {
  const parameter = context.getNodeParameter;
  const firstBatches = new Map();

  function isFirstBatch(item) {
    const place = JSON.stringify(Object.keys(job.node.parameters).map((n) => parameter(n, item)));
    if (!firstBatches.has(place)) firstBatches.set(place, job.embeddedBatches);
    return firstBatches.get(place) === job.embeddedBatches;
  }

  context.getNodeParameter = (name, item, ...rest) => {
    const value = parameter(name, item, ...rest);
    const option = CLEARING_OPTIONS.find((each) =>
      name === "options" ? value?.[each] : name === `options.${each}` && value,
    );
    if (!option || isFirstBatch(item)) return value;
    return name === "options" && { ...value, [option]: false };
  };
}

/** By job of the Redis store, the node's cache of its client. */
const redisCaches = new WeakMap();

function adaptRedis() {
  // The node has one for the whole process. Jobs would close each other's client, and one that had
  // lost its server would be used for as long as the host lives.
  const exported = aiNodeModule("vector_store/VectorStoreRedis/VectorStoreRedis.node");
  Object.defineProperty(exported, "redisConfig", { get: () => redisCaches.get(current().job) });
  // By default the client tries again without end, even after a wrong password.
  around(installed("redis"), "createClient", (create, options) => {
    if (!isLive() || !redisCaches.has(current().job)) return create(options);
    return create({ ...options, socket: { ...options.socket, reconnectStrategy: false } });
  });
}

function connectRedisOnce(job) {
  const cache = { client: null };
  redisCaches.set(job, cache);
  job.closers.push(async () => cache.client?.disconnect());
}

function adaptStore(job, context) {
  const { type, parameters } = job.node;
  if (!type.startsWith(`${PACKAGE}.vectorStore`)) return;
  if (parameters.mode === "insert") clearOnce(job, context);
  if (type === `${PACKAGE}.vectorStoreRedis`) connectRedisOnce(job);
}

module.exports = { adaptRedis, adaptStore };
