// Files and long lists on their way to and from stepfold, a piece at a time. See ../transfers.py.
//
// Stored bytes are known by their `payload` and `size`. The host blocks for each piece, since nodes
// expect some bytes at once, and lets other jobs run between pieces wherever it can.
"use strict";

const { PassThrough, Readable } = require("node:stream");
const { buffer } = require("node:stream/consumers");
const { setImmediate: nextTurn } = require("node:timers/promises");
const { ask, askNow, current, within } = require("./scope");

/** Up to here, bytes travel within the message that they belong to. */
const PIECE_BYTES = 1024 * 1024;
const LIST_PIECE_BYTES = PIECE_BYTES / 4;

let streams = 0;

function* piecesOf(payload, loadedSize) {
  const asked = { stream: ++streams, payload, loadedSize };
  for (let piece, isLast; !isLast;) {
    [piece, isLast] = askNow("read", asked);
    yield Buffer.from(piece, "base64");
  }
}

const loadNow = ({ payload, size }) => Buffer.concat([...piecesOf(payload, size)]);

async function load({ payload, size }) {
  const pieces = [];
  for (const piece of piecesOf(payload, size)) await nextTurn(pieces.push(piece));
  return Buffer.concat(pieces);
}

/** All its chunks but the last have that size, which services that take a file in parts demand. */
function streamOf(stored, chunkSize = PIECE_BYTES) {
  const scope = current(); // a driver may read it on a connection that an earlier job opened
  const pieces = piecesOf(stored.payload);
  async function* chunks() {
    let held = Buffer.alloc(0);
    for (let next; !(next = within(scope, () => pieces.next())).done; await nextTurn()) {
      held = Buffer.concat([held, next.value]);
      for (; held.length >= chunkSize; held = held.subarray(chunkSize)) {
        yield held.subarray(0, chunkSize);
      }
    }
    if (held.length > 0) yield held;
  }
  const stream = Readable.from(chunks(), { objectMode: false, highWaterMark: 1 });
  return Object.assign(stream, { stored });
}

class Writer {
  #stream = ++streams;
  #held = [];
  #heldSize = 0;
  size = 0;

  constructor(isRequest = false) {
    this.isRequest = isRequest;
  }

  /** Yields after each piece that it has sent. */
  *write(bytes) {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      const part = bytes.subarray(at, at + PIECE_BYTES);
      if (this.#heldSize + part.length > PIECE_BYTES) yield this.#send(false);
      this.#held.push(part);
      this.#heldSize += part.length;
      this.size += part.length;
    }
  }

  held = () => Buffer.concat(this.#held);
  finish = () => this.#send(true);

  #send(isLast) {
    const piece = this.held().toString("base64");
    [this.#held, this.#heldSize] = [[], 0];
    return askNow("write", { stream: this.#stream, piece, isLast, isRequest: this.isRequest });
  }
}

function storeNow(bytes) {
  const writer = new Writer();
  Array.from(writer.write(bytes));
  return writer.finish();
}

/** Takes a Buffer or a stream. Gives a Buffer if that is one piece, and else stores it. */
async function storeIfLarge(source, { isRequest } = {}) {
  if (Buffer.isBuffer(source) && source.length <= PIECE_BYTES) return source;
  const writer = new Writer(isRequest);
  for await (const chunk of Buffer.isBuffer(source) ? [source] : iterable(source)) {
    for (const sent of writer.write(Buffer.isBuffer(chunk) ? chunk : Buffer.from(chunk))) {
      await nextTurn(sent);
    }
  }
  return writer.size > PIECE_BYTES ? writer.finish() : writer.held();
}

/** A form is a stream of the oldest kind, which can only be piped. */
function iterable(stream) {
  if (stream[Symbol.asyncIterator]) return stream;
  const copy = new PassThrough();
  return stream.on("error", (error) => copy.destroy(error)).pipe(copy);
}

const bufferOf = (source) => (Buffer.isBuffer(source) ? source : buffer(iterable(source)));

async function fetchInput(index) {
  const pieces = [];
  for (let piece; (piece = await ask("input", index));) pieces.push(piece);
  return pieces.flat();
}

/** Sends all but the last piece of an output, and gives that. */
async function sendAhead(items, index) {
  let [start, size] = [0, 0];
  for (let end = 1; end < items.length; end++) {
    size += JSON.stringify(items[end - 1]).length;
    if (size < LIST_PIECE_BYTES) continue;
    await ask("output", [index, items.slice(start, end)]);
    [start, size] = [end, 0];
  }
  return items.slice(start);
}

module.exports = {
  ...{ PIECE_BYTES, bufferOf, load, loadNow, storeIfLarge, storeNow, streamOf },
  ...{ fetchInput, sendAhead },
};
