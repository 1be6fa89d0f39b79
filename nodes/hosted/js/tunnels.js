// Postgres reaches an SSH tunnel through a local port, and would hang if the tunnel failed.
"use strict";

const { subscribe } = require("node:diagnostics_channel");

/** The connections to such ports, by the port that they come from. */
const callers = new Map();
const watched = new WeakSet();

subscribe("net.server.socket", ({ socket }) => {
  const port = socket.remotePort;
  callers.set(port, socket);
  socket.once("close", () => callers.delete(port));
});

function hangUpWhenRefused(client) {
  const forwardOut = client.forwardOut.bind(client);
  client.forwardOut = (fromHost, fromPort, toHost, toPort, then) =>
    forwardOut(fromHost, fromPort, toHost, toPort, (error, stream) => {
      if (error) callers.get(fromPort)?.destroy();
      then(error, stream);
    });
}

function watchTunnels(helpers) {
  const { getSSHClient } = helpers;
  helpers.getSSHClient = async (credentials, pool) => {
    const client = await getSSHClient(credentials, pool);
    if (!watched.has(client)) hangUpWhenRefused(client);
    watched.add(client);
    // Pools share a tunnel, and only the one that opened it would hear of its end.
    if (pool) client.once("close", () => pool.abort());
    return client;
  };
}

module.exports = { watchTunnels };
