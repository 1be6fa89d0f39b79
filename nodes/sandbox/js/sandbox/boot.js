// The first script of every context: the mailbox, `require`, and the loop that takes turns.
"use strict";

const stepfold = {};

(ring) => {
  const MAILBOX_CHARS = 1 << 18;
  const CHARS_PER_CALL = 1 << 13;
  const SHARED_TURN_MS = 20;
  const mailbox = new ArrayBuffer(8 + 2 * MAILBOX_CHARS);
  /** The length of the text, and then why JavaScript rings, or whether Python has more. */
  const numbers = new Int32Array(mailbox, 0, 2);
  const chars = new Uint16Array(mailbox, 8);
  const { parse, stringify } = JSON;
  const { fromCharCode } = String;
  const { now } = Date;
  const { apply } = Reflect;
  const globalEval = eval;
  const { notify, waitAsync } = Atomics;
  const bell = new Int32Array(new SharedArrayBuffer(4));

  // Why JavaScript rings: for the rest of a long text, with the beginning of one, with a question,
  // with the states of a turn, or for the next turn, which a spoiled context does not get.
  const [READ_ON, WRITE_ON, QUESTION, WAITING, ENDED, CLEAN, SPOILED] = [0, 1, 2, 3, 4, 5, 6];

  // With these, code could go on running after its node has ended. Node.js has no Temporal.
  const REMOVED = ["Atomics", "FinalizationRegistry", "SharedArrayBuffer", "WebAssembly", "Temporal"];
  for (const name of REMOVED) delete globalThis[name];

  function receive() {
    let text = "";
    for (;;) {
      const length = numbers[0];
      for (let at = 0; at < length; at += CHARS_PER_CALL) {
        const end = at + CHARS_PER_CALL < length ? at + CHARS_PER_CALL : length;
        text += apply(fromCharCode, null, chars.subarray(at, end));
      }
      if (!numbers[1]) return text;
      numbers[1] = READ_ON;
      ring();
    }
  }

  function write(text, start, length) {
    for (let at = 0; at < length; at++) chars[at] = text.charCodeAt(start + at);
  }

  function send(reason, text) {
    for (let start = 0; ; start += MAILBOX_CHARS) {
      const isLast = text.length - start <= MAILBOX_CHARS;
      write(text, start, (numbers[0] = isLast ? text.length - start : MAILBOX_CHARS));
      numbers[1] = isLast ? reason : WRITE_ON;
      ring();
      if (isLast) return receive();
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

  /** The list of arguments is JSON, and so is the answer. */
  const exchange = (name, args) => send(QUESTION, `[${asking},"${name}",${args}]`);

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
    const { value: source, error } = parse(exchange("source", toJson([id])));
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

  /** It is resolved by a task of V8's, and so only once all other promises have come to rest. */
  function afterPromises() {
    const { value } = waitAsync(bell, 0, 0);
    notify(bell, 0);
    return value;
  }

  // Several messages begin jobs that end in one turn. Those not reached are sent again.
  async function takeTurns() {
    let isClean;
    for (let text = send(CLEAN, ""); text; text = send(isClean ? CLEAN : SPOILED, "")) {
      const job = load("sandbox/job");
      const { number, messages } = job.read(text);
      const deadline = now() + SHARED_TURN_MS;
      let states = "";
      for (asking = 0; ; asking++) {
        job.turn(number, messages[asking]);
        await afterPromises();
        states += `${asking ? "\n" : ""}${job.state()}`;
        const isLast = asking === messages.length - 1 || now() > deadline;
        // The parent need not wait while the context is checked.
        if (isLast) send(job.isWaiting() ? WAITING : ENDED, states);
        isClean = job.tidy();
        if (!isLast && !isClean) send(ENDED, states);
        if (isLast || !isClean) break;
      }
    }
  }

  // Code that has broken even this loop ends the process, which an unknown reason does.
  stepfold.serve = () => void takeTurns().catch(() => send(-1, ""));
  Object.freeze(stepfold);
  return mailbox;
};
