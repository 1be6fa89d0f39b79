// A node's random numbers and UUIDs are the same whenever its step is entered again, so that those
// in its recorded calls still hold after a crash. Random bytes, which make keys, are left alone
// except in a rehearsal, which sends nothing, and must tell a changed mail from a new MIME boundary.
"use strict";

const crypto = require("node:crypto");
const { askNow, current, isLive } = require("./scope");

/** By job, its seed, and how often each item has drawn. */
const streams = new WeakMap();

/** From now on, since loading a node's code may draw too, and only a new host does that. */
const beginDrawing = (job) => streams.set(job, { drawn: new Map(), round: 0 });

/** What the job draws from here on does not depend on how much it has drawn so far. */
function drawAnew() {
  const stream = streams.get(current().job);
  stream.drawn.clear();
  stream.round++;
}

/** 32 bytes, or null for what must be new each time, such as the nonce of a signature. */
function draw() {
  const { job, item, call, isSigningIn } = isLive() ? current() : {};
  const stream = streams.get(job);
  if (!stream || call || isSigningIn) return null;
  stream.seed ??= askNow("seed");
  stream.drawn.set(item, (stream.drawn.get(item) ?? 0) + 1);
  const place = `${item} ${stream.drawn.get(item)}${stream.round ? ` ${stream.round}` : ""}`;
  return crypto.hash("sha256", `${stream.seed} ${place}`, "buffer");
}

function uuidOf(bytes) {
  bytes[6] = (bytes[6] & 0x0f) | 0x40; // version 4
  bytes[8] = (bytes[8] & 0x3f) | 0x80; // the variant of RFC 9562
  return bytes.toString("hex", 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

function seed(owner, name, valueOf) {
  const unseeded = owner[name].bind(owner);
  owner[name] = () => {
    const bytes = draw();
    return bytes ? valueOf(bytes) : unseeded();
  };
}

// Before any package is loaded, since some keep these functions.
seed(Math, "random", (bytes) => bytes.readUIntBE(0, 6) / 2 ** 48);
seed(crypto, "randomUUID", uuidOf);
seed(crypto.webcrypto, "randomUUID", uuidOf);

const systemBytes = crypto.randomBytes;
crypto.randomBytes = (size, ...callback) => {
  const drawn = isLive() && current().job.order.clock && !callback.length && draw();
  if (!drawn) return systemBytes(size, ...callback);
  return crypto.createHash("shake256", { outputLength: size }).update(drawn).digest();
};

module.exports = { beginDrawing, drawAnew };
