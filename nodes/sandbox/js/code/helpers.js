// `this.helpers`.
"use strict";

const { call } = require("../sandbox/host");
const { openFile } = require("../variables/files");

const bytesOf = (base64) => require("../modules/buffer").Buffer.from(base64, "base64");

function base64Of(bytes) {
  if (!(bytes instanceof Uint8Array)) throw new TypeError("A Buffer is needed");
  return bytes.toBase64();
}

/** A reply that is bytes crosses as JSON, in the shape that `Buffer.toJSON` gives. */
function revived(value) {
  if (value?.type !== "Buffer" || !Array.isArray(value.data)) return value;
  return require("../modules/buffer").Buffer.from(value.data);
}

function makeHelpers(session) {
  function assertBinaryData(index, field) {
    const file = typeof field === "object" ? field : session.data.input.at(index)?.binary?.[field];
    if (!file) throw new Error(`Input item ${index} has no file in the field "${field}"`);
    return file;
  }

  async function send(kind, options) {
    const number = ++session.calls;
    const asked = call(kind, session.variables.index, options, session.changedStaticData());
    const reply = await asked.finally(() => session.catchUp(number));
    if (reply?.headers && reply.body) reply.body = revived(reply.body);
    return revived(reply);
  }

  return {
    assertBinaryData: async (index, field) => assertBinaryData(index, field),
    getBinaryDataBuffer: async (index, field) => bytesOf(assertBinaryData(index, field).data),
    prepareBinaryData: async (bytes, name, mimeType) =>
      openFile(await call("storeFile", base64Of(bytes), name, mimeType)),
    setBinaryDataBuffer: async (file, bytes) => Object.assign(file, { data: base64Of(bytes) }),
    binaryToString: async (bytes, encoding) => bytesOf(base64Of(bytes)).toString(encoding),
    returnJsonArray: (values) => [values].flat().map((value) => (value?.json ? value : { json: value })),
    httpRequest: (options) => send("httpRequest", options),
    request: (uri, options) => send("request", typeof uri === "string" ? { uri, ...options } : uri),
  };
}

module.exports = { makeHelpers };
