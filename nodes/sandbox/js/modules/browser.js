// The globals of a browser that some libraries expect. `vendorGlobals` in package.json names those
// of each library, which gets them as constants of its own: users' code never sees them.
// The packages that Code requires get `crypto` and `process` from here.
"use strict";

const nothing = () => {};
const privateGlobals = {};
const nextTick = (callback, ...args) => void Promise.resolve().then(() => callback(...args));

const MAKERS = {
  atob: () => require("./buffer").atob,
  structuredClone: () => require("./clone").structuredClone,
  TextDecoder: () => require("./text").TextDecoder,
  URL: () => require("./url").URL,
  ReadableStream: () => require("web-streams").ReadableStream,
  WritableStream: () => require("web-streams").WritableStream,
  crypto: () => ({
    getRandomValues: (array) => require("./crypto").getRandomValues(array),
    randomUUID: () => require("./crypto").randomUUID(),
  }),
  process: () => ({ argv: [], browser: true, env: {}, nextTick, version: "", versions: {} }),
  globalThis: () => privateGlobals,

  // PDF.js makes these as it starts, but needs them only to draw and to stop listening.
  AbortController: () => class { abort() {} },
  AbortSignal: () => class {},
  DOMMatrix: () => class {},
  console: () => ({ log: nothing, info: nothing, warn: nothing, error: nothing }),
  navigator: () => ({ platform: "", userAgent: "" }),
};

module.exports = new Proxy({}, { get: (_, name) => MAKERS[name]() });
