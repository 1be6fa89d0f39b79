"use strict";
// The functions of Node's zlib module that take all of their input at once.

const { Buffer } = require("./buffer");
const { bytesOf } = require("./bytes");

const constants = {
  ...{ Z_NO_FLUSH: 0, Z_PARTIAL_FLUSH: 1, Z_SYNC_FLUSH: 2, Z_FULL_FLUSH: 3, Z_FINISH: 4 },
  ...{ Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 },
  ...{ Z_DEFAULT_STRATEGY: 0, Z_FILTERED: 1, Z_HUFFMAN_ONLY: 2, Z_RLE: 3, Z_FIXED: 4 },
  ...{ Z_MIN_WINDOWBITS: 8, Z_MAX_WINDOWBITS: 15, Z_DEFAULT_WINDOWBITS: 15 },
  ...{ BROTLI_PARAM_MODE: 0, BROTLI_PARAM_QUALITY: 1, BROTLI_PARAM_LGWIN: 2, BROTLI_PARAM_SIZE_HINT: 5 },
  ...{ BROTLI_MODE_GENERIC: 0, BROTLI_MODE_TEXT: 1, BROTLI_MODE_FONT: 2 },
  ...{ BROTLI_MIN_QUALITY: 0, BROTLI_MAX_QUALITY: 11, BROTLI_DEFAULT_QUALITY: 11 },
};

/** How zlib's `windowBits` names each wrapping of the data. */
const WRAPPINGS = { zlib: (bits) => bits, raw: (bits) => -bits, gzip: (bits) => bits + 16, any: (bits) => bits + 32 };
const ERROR_CODES = { 2: "Z_NEED_DICT", "-2": "Z_STREAM_ERROR", "-3": "Z_DATA_ERROR", "-5": "Z_BUF_ERROR" };

/** Node's 11 takes this library fifteen times as long, which the limit on time would not allow. */
const BROTLI_QUALITY = 9;

const withoutUndefined = (options) => Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

function checkLength(length, { maxOutputLength = Infinity }) {
  if (length <= maxOutputLength) return;
  const error = new RangeError(`The result is longer than maxOutputLength, ${maxOutputLength} bytes`);
  throw Object.assign(error, { code: "ERR_BUFFER_TOO_LARGE" });
}

const withPako = (kind, wrapping) => (bytes, options) => {
  const { level, memLevel, strategy, dictionary, windowBits, finishFlush = constants.Z_FINISH } = options;
  const stream = new (require("pako")[kind])({
    ...withoutUndefined({ level, memLevel, strategy, dictionary }),
    windowBits: WRAPPINGS[wrapping](windowBits || constants.Z_DEFAULT_WINDOWBITS),
    raw: wrapping === "raw",
  });
  const chunks = [];
  let length = 0;
  stream.onData = (chunk) => {
    checkLength((length += chunk.length), options);
    chunks.push(chunk);
  };
  stream.push(bytes, finishFlush);
  if (!stream.err) return Buffer.concat(chunks, length);
  const code = ERROR_CODES[stream.err];
  throw Object.assign(new Error(code === "Z_BUF_ERROR" ? "unexpected end of file" : stream.msg), { code, errno: stream.err });
};

const asBuffer = (bytes) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

function brotliCompress(bytes, { params = {} }) {
  const { BROTLI_PARAM_MODE, BROTLI_PARAM_QUALITY, BROTLI_PARAM_LGWIN } = constants;
  const options = { mode: params[BROTLI_PARAM_MODE], lgwin: params[BROTLI_PARAM_LGWIN] };
  const quality = params[BROTLI_PARAM_QUALITY] ?? BROTLI_QUALITY;
  return asBuffer(require("brotli").brotliEncode(bytes, { ...withoutUndefined(options), quality }));
}

function brotliDecompress(bytes, { maxOutputLength }) {
  const decode = (input) => asBuffer(require("brotli").brotliDecode(input, { maxOutputSize: maxOutputLength }));
  // The library reads zeros past the end of its input, and so may make up the rest of data that was
  // cut short. Whole data ends by itself, and gives the same whatever follows it.
  const result = decode(bytes);
  if (result.equals(decode(Buffer.concat([bytes, Buffer.alloc(8, 0xff)])))) return result;
  throw Object.assign(new Error("unexpected end of file"), { code: "Z_BUF_ERROR" });
}

const CONVERTERS = {
  deflate: withPako("Deflate", "zlib"),
  deflateRaw: withPako("Deflate", "raw"),
  gzip: withPako("Deflate", "gzip"),
  inflate: withPako("Inflate", "zlib"),
  inflateRaw: withPako("Inflate", "raw"),
  gunzip: withPako("Inflate", "gzip"),
  unzip: withPako("Inflate", "any"),
  brotliCompress,
  brotliDecompress,
};

module.exports = { constants, ...constants };

for (const [name, convert] of Object.entries(CONVERTERS)) {
  const now = (data, options) => convert(bytesOf(data), options ?? {});
  module.exports[`${name}Sync`] = now;
  module.exports[name] = (data, ...rest) => {
    const [callback, options] = [rest.pop(), rest.pop()];
    if (typeof callback !== "function") throw new TypeError(`${name}() needs a callback. Or use ${name}Sync()`);
    let outcome;
    try {
      outcome = [null, now(data, options)];
    } catch (error) {
      outcome = [error];
    }
    // From a timer and not a promise, so that an error in the callback fails the node.
    globalThis.setImmediate(callback, ...outcome);
  };
}
