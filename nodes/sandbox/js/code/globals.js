// The globals of users' code. Each is made when a node first reads it, and forgotten after it.
"use strict";

const { ask } = require("../sandbox/host");
const { perJob } = require("../sandbox/per-job");
const pristine = require("../sandbox/pristine");
const { Variables } = require("../variables/variables");

const offered = ask("offered");

/** What the running node has made or assigned, and its session. */
const job = perJob(() => ({ own: new Map(), session: undefined }));

function shared(exports) {
  pristine.watch(exports);
  return exports;
}

function builtIn(name) {
  return Object.hasOwn(offered.modules, name) ? shared(require(offered.modules[name])) : undefined;
}

const MAKERS = {
  global: () => globalThis,
  module: () => ({ exports: {} }),
  require: () => require("./packages").makeRequire(builtIn),
  console: () => require("./console").makeConsole(),
  helpers: () => require("./helpers").makeHelpers(job().session),
  $getWorkflowStaticData: () => (kind) => job().session.staticData(kind),
  queueMicrotask: () => (callback) => void Promise.resolve().then(callback),
};
for (const [name, file] of Object.entries(offered.globals)) {
  MAKERS[name] = () => shared(require(`../modules/${file}`)[name]);
}

function read(name) {
  const { own, session } = job();
  if (own.has(name)) return own.get(name);
  if (Variables.NAMES.has(name)) return session?.variables[name];
  own.set(name, MAKERS[name]());
  return own.get(name);
}

const accessor = (name) => ({ get: () => read(name), set: (value) => job().own.set(name, value), configurable: true });
const names = [...Object.keys(MAKERS), ...Variables.NAMES];
pristine.defineGlobals(Object.fromEntries(names.map((name) => [name, accessor(name)])));

/** `session.variables` are those of the item in hand. */
function begin(session) {
  job().session = session;
  pristine.guard();
}

/** Sets the globals that differ from item to item. */
function beginItem(values) {
  const { own } = job();
  for (const name of own.keys()) if (Variables.NAMES.has(name)) own.delete(name);
  Object.assign(globalThis, values);
}

module.exports = { begin, beginItem };
