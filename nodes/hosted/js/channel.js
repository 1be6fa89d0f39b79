// The two sockets to stepfold. A message is its length in four bytes, and then JSON.
"use strict";

const { EventEmitter } = require("node:events");
const fs = require("node:fs");
const net = require("node:net");

const HEADER = 4;
const [MAIN, BLOCKING] = process.argv.slice(2).map(Number);

const socket = new net.Socket({ fd: MAIN });
const unanswered = new Map();
let asked = 0;

/** What stepfold says unasked while a job is under way. */
const notices = new EventEmitter();

/** stepfold could not do what was asked. */
class Refused extends Error {
  constructor({ message, description, details }) {
    super(message);
    Object.assign(this, { description, code: details?.code });
    this.stack = ""; // It tells a user nothing, and some clients copy it into their messages.
  }
}

/** JSON.stringify escapes a surrogate only if it is alone, and Python's text cannot hold one. */
function encode(message) {
  const text = JSON.stringify(message);
  if (!text.includes("\\ud")) return text;
  return text.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape.length > 2 ? "\ufffd" : escape));
}

function frame(message) {
  const text = encode(message);
  const bytes = Buffer.allocUnsafe(HEADER + Buffer.byteLength(text));
  bytes.writeUInt32LE(bytes.length - HEADER);
  bytes.write(text, HEADER);
  return bytes;
}

function valueOf({ value, error }) {
  if (error) throw new Refused(error);
  return value;
}

/** `job` is the number that stepfold gave it, or 0 for the host itself. */
function tell(job, name, argument = null) {
  socket.write(frame([job, 0, name, argument]));
}

async function ask(job, name, argument = null) {
  const id = ++asked;
  const bytes = frame([job, id, name, argument]);
  const answer = new Promise((resolve) => unanswered.set(id, { job, resolve }));
  socket.write(bytes);
  return valueOf(await answer);
}

function readBlocking(length) {
  const bytes = Buffer.allocUnsafe(length);
  for (let at = 0; at < length;) {
    const count = fs.readSync(BLOCKING, bytes, at, length - at, null);
    if (count === 0) process.exit(0);
    at += count;
  }
  return bytes;
}

function exchange(bytes) {
  try {
    for (let at = 0; at < bytes.length;) at += fs.writeSync(BLOCKING, bytes, at);
    return readBlocking(readBlocking(HEADER).readUInt32LE());
  } catch {
    // stepfold is gone. A node that caught this would go on as if it had been heard.
    return process.exit(0);
  }
}

/** For what nodes expect at once, such as a parameter's value. */
function askNow(job, name, argument = null) {
  return valueOf(JSON.parse(exchange(frame([job, ++asked, name, argument]))));
}

function receive(message, { begin, drop }) {
  if (message.order) {
    begin(message.job, message.order);
  } else if (message.isDropped) {
    for (const [id, { job }] of unanswered) if (job === message.job) unanswered.delete(id);
    drop(message.job);
  } else if (message.isPing) {
    // Whatever the messages before it have set going runs first.
    setImmediate(tell, 0, "pong");
  } else if (message.notice) {
    notices.emit(message.notice, message.value);
  } else {
    unanswered.get(message.id)?.resolve(message);
    unanswered.delete(message.id);
  }
}

/** `jobs` is told to `begin` each job, and to `drop` one that stepfold has given up. */
function listen(jobs) {
  let chunks = [];
  let [held, needed] = [0, HEADER];
  socket.on("data", (chunk) => {
    chunks.push(chunk);
    held += chunk.length;
    while (held >= needed) {
      const bytes = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      const end = HEADER + bytes.readUInt32LE();
      if (held < end) {
        [chunks, needed] = [[bytes], end];
        return;
      }
      [chunks, held, needed] = [[bytes.subarray(end)], held - end, HEADER];
      receive(JSON.parse(bytes.toString("utf8", HEADER, end)), jobs);
    }
  });
  socket.on("error", () => process.exit(0)).on("close", () => process.exit(0));
}

module.exports = { Refused, ask, askNow, listen, notices, tell };
