// Notices when a community package reaches the outside by itself, and not through stepfold.
"use strict";

const dgram = require("node:dgram");
const net = require("node:net");
const { around } = require("./n8n");
const { askNow, current, isLive } = require("./scope");

/** The packages that have done so in this host, and so may still have a connection open. */
const connected = new Set();

const packageOf = ({ order }) => order.node.type.slice(0, order.node.type.lastIndexOf("."));

/** Returns only once that is on disk, so nothing is sent before. */
function report(job) {
  connected.add(packageOf(job));
  if (job.isOver || job.hasOwnSocket) return;
  job.hasOwnSocket = true;
  askNow("ownSocket");
}

function before(prototype, name, notice) {
  around(prototype, name, function (original, ...given) {
    const job = isLive() ? current().job : undefined;
    if (job?.order.given?.watchesSockets) notice(job, this);
    return original(...given);
  });
}

before(net.Socket.prototype, "connect", (job, socket) =>
  socket.prependOnceListener("connect", () => report(job)),
);
before(dgram.Socket.prototype, "send", report);

function reportOpenSockets(job) {
  if (connected.has(packageOf(job))) report(job);
}

module.exports = { reportOpenSockets };
