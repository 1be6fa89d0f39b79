// tunnel_server.js PACKAGES PORT: an SSH server that lets anyone in, and forwards to loopback.
"use strict";

const net = require("node:net");

const [packages, port] = process.argv.slice(2);
const { Server, utils } = require(`${packages}/node_modules/ssh2`);

const HOST = "127.0.0.1";

function forward(accept, refuse, { destPort }) {
  const socket = net.connect(destPort, HOST).on("error", () => refuse());
  socket.on("connect", () => socket.pipe(accept()).pipe(socket));
}

new Server({ hostKeys: [utils.generateKeyPairSync("ecdsa", { bits: 256 }).private] }, (client) => {
  client.on("authentication", (attempt) => attempt.accept());
  client.on("tcpip", forward).on("error", () => {});
}).listen(Number(port), HOST, () => console.log("ready"));
