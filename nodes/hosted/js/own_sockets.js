// Watches the connections that a node opens by itself, and not through stepfold.
"use strict";

const dgram = require("node:dgram");
const { errorMonitor } = require("node:events");
const net = require("node:net");
const { PACKAGE: AI_PACKAGE } = require("./ai/langchain");
const { around } = require("./n8n");
const { askNow, current, isLive, within } = require("./scope");

/** Those that have opened one in this host, and so may still have it open. */
const connected = new Set();

/** A community package's nodes may share a connection. Each of n8n's AI nodes has its own. */
function ownerOf({ order: { node } }) {
  const name = node.type.slice(0, node.type.lastIndexOf("."));
  return name === AI_PACKAGE ? node.type : name;
}

/** Says that the node may have acted. It returns once that is on disk, so nothing is sent before. */
function reportOpenSockets(job) {
  const { watchesSockets, attached } = job.order.given ?? {};
  if (!watchesSockets || job.isOver || job.hasOwnSocket || !connected.has(ownerOf(job))) return;
  const hasNothingToStore = attached?.ai_document && attached.ai_embedding && !job.embeddedBatches;
  if (hasNothingToStore) return;
  job.hasOwnSocket = true;
  within({ job }, () => askNow("ownSocket"));
}

function noteConnection(job) {
  connected.add(ownerOf(job));
  reportOpenSockets(job);
}

/** It asks once. A question is a sign of life, so a client that reconnects would never time out. */
function requireAllowed(job, address) {
  if (job.allowedAddresses.has(address)) return;
  askNow("allowAddress", address);
  job.allowedAddresses.add(address);
}

function before(prototype, name, notice) {
  around(prototype, name, function (original, ...given) {
    if (isLive()) notice(current().job, this);
    return original(...given);
  });
}

before(net.Socket.prototype, "connect", (job, socket) => {
  socket.prependOnceListener("connect", () => noteConnection(job));
  if (!job.order.given?.attached) return;
  // A parameter of an AI node, such as a region, can be part of the address.
  socket.on("connectionAttempt", (address) => isLive() && requireAllowed(job, address));
  // Some of LangChain's clients say only that they are closed.
  socket.on(errorMonitor, (error) => (job.connectionError = error));
});
before(dgram.Socket.prototype, "send", noteConnection);

module.exports = { reportOpenSockets };
