// The first script of every context: the mailbox, `require`, and the worker's two entry points.
"use strict";

const stepfold = {};

(ring) => {
  const MAILBOX_CHARS = 1 << 18;
  const CHARS_PER_CALL = 1 << 13;
  const SHARED_TURN_MS = 20;
  const mailbox = new ArrayBuffer(8 + 2 * MAILBOX_CHARS);
  const lengths = new Int32Array(mailbox, 0, 2);
  const chars = new Uint16Array(mailbox, 8);
  const { parse, stringify } = JSON;
  const { fromCharCode } = String;
  const { substring } = String.prototype;
  const { now } = Date;
  const { apply } = Reflect;
  const globalEval = eval;

  // With these, code could go on running after its node has ended. Node.js has no Temporal.
  const REMOVED = ["Atomics", "FinalizationRegistry", "SharedArrayBuffer", "WebAssembly", "Temporal"];
  for (const name of REMOVED) delete globalThis[name];

  function receive() {
    let text = "";
    for (;;) {
      const length = lengths[0];
      for (let at = 0; at < length; at += CHARS_PER_CALL) {
        const end = at + CHARS_PER_CALL < length ? at + CHARS_PER_CALL : length;
        text += apply(fromCharCode, null, chars.subarray(at, end));
      }
      if (!lengths[1]) return text;
      lengths[0] = 0;
      ring();
    }
  }

  // JSON.stringify escapes a surrogate only if it is alone, and Python's text cannot hold one.
  function toJson(value) {
    const text = stringify(value);
    if (!text?.includes("\\ud")) return text;
    return text.replace(/\\(?:\\|ud[89a-f]..)/g, (escape) => (escape.length > 2 ? "\ufffd" : escape));
  }

  /** Which of the turn's jobs is in hand. */
  let asking = 0;

  /** Gives the answer as JSON. */
  function exchange(name, args) {
    const question = toJson([asking, name, args]);
    if (question.length > MAILBOX_CHARS) throw new RangeError(`The arguments of ${name} are too long`);
    for (let at = 0; at < question.length; at++) chars[at] = question.charCodeAt(at);
    lengths[0] = question.length;
    ring();
    return receive();
  }

  const loaded = new Map();
  const onLoad = new Map();
  loaded.set("sandbox/boot", { exports: { exchange, toJson, globalEval, onLoad } });

  function resolve(name, from) {
    if (!name.startsWith(".")) return name;
    const path = from.split("/").slice(0, -1);
    for (const part of name.split("/")) {
      if (part === "..") path.pop();
      else if (part !== ".") path.push(part);
    }
    return path.join("/");
  }

  function load(id) {
    if (loaded.has(id)) return loaded.get(id).exports;
    const { value: source, error } = parse(exchange("source", [id]));
    if (error) throw Object.assign(new Error(error.message), { name: "ExpressionError" });
    const module = { exports: {} };
    const resolved = new Map();
    const require = (name) => {
      if (!resolved.has(name)) resolved.set(name, resolve(name, id));
      return load(resolved.get(name));
    };
    const define = globalEval(`(function (module, exports, require) {${source}\n})`);
    loaded.set(id, module);
    try {
      define(module, module.exports, require);
    } catch (thrown) {
      loaded.delete(id);
      throw thrown;
    }
    onLoad.get(id)?.(module.exports);
    return module.exports;
  }

  // Several messages begin jobs that end in one turn. Those not reached are sent again.
  stepfold.turn = () => {
    const text = receive();
    const job = load("sandbox/job");
    const messages = job.read(text);
    const deadline = now() + SHARED_TURN_MS;
    let states = "";
    for (asking = 0; ; asking++) {
      const state = job.turn(messages[asking]);
      const isLast = asking === messages.length - 1 || state[0] !== "=" || now() > deadline;
      if (isLast) return states ? state[0] + states + apply(substring, state, [1]) : state;
      states += `${apply(substring, state, [1])}\n`;
    }
  };
  stepfold.rest = () => load("sandbox/job").rest();
  Object.freeze(stepfold);
  return mailbox;
};
