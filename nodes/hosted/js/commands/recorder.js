// Makes each of a driver's commands a call in the step's journal, as ../../commands.py tells.
"use strict";

const { wrapped } = require("../n8n");
const { ask, current, tell, within } = require("../scope");
const { packed, restored, stored } = require("./values");

const NO_CONNECTION = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b/;

const neverConnected = (error) =>
  ["connect", "getaddrinfo"].includes(error?.syscall) ||
  NO_CONNECTION.test(`${error?.code} ${error?.message}`);

/** The nature of a command that writes so many items, and is not safe to repeat. */
const writing = (count) => (count > 1 ? "acts in bulk" : "acts");

/** For `standIn`, where the node makes an item of each row. */
const givenRows = (data) => (data == null ? [] : [data].flat());

/**
 * A command has:
 * - `method`, `target`: what makes it the same as the one that its item sent before a crash.
 * - `args`: what it sends. `send` gets those of the first sending, if it is sent again.
 * - `send(args, sending)`: carries it out. It may set `sending.result` to one of commands.py's.
 * - `nature`: one of the journal's.
 * - `isCertain(error)`: the other side has refused it, or it has never left.
 * - `standIn(data)`: its result, if the operator says that it has arrived.
 * - `lookInto(receipt)`: if it has this, it takes no effect before `sending.keep(receipt)`. An empty
 *   receipt says that the other side will not be able to tell.
 * - `item`: unless that is the one whose parameters the node has read last.
 */
class Recorder {
  #queue = Promise.resolve();
  #cleanUps = [];
  #items = 0;

  constructor(job, context) {
    this.job = job;
    this.context = context;
    this.operation = job.node.parameters.operation;
    this.itemCount = job.inputs[0].length;
  }

  /** For a node that sends one command for each item in turn, without reading its parameters. */
  nextItem() {
    return this.#items++;
  }

  /** Changes a property until the job ends. Such a job has its host to itself. */
  define(object, name, descriptor) {
    const own = Object.getOwnPropertyDescriptor(object, name);
    Object.defineProperty(object, name, { configurable: true, ...descriptor });
    this.atEnd(() => (own ? Object.defineProperty(object, name, own) : delete object[name]));
  }

  /** `replacement` gets the original, bound to the same `this`, before the arguments. */
  patch(object, name, replacement) {
    this.define(object, name, { value: wrapped(object[name], replacement), writable: true });
  }

  /** Makes the method a command. `describe` gives its facts, or nothing if it is to be left be. */
  record(object, method, describe) {
    const recorder = this;
    this.patch(object, method, function (original, ...args) {
      const facts = !current().isInCommand && describe.call(this, args, original);
      if (!facts) return original(...args);
      // JSON has turned an argument that was undefined into null.
      const send = (sent) => original(...sent.map((each, at) => each ?? args[at]));
      return recorder.make({ method, args, send, ...facts });
    });
  }

  /** For what closes a connection, which a node may call while commands wait for their turn. */
  postpone(object, name) {
    this.patch(object, name, (original, ...args) => this.#queue.then(() => original(...args)));
  }

  /** Commands go one at a time, so that a crash leaves only one in doubt. */
  make(command) {
    const { item = current().item } = command;
    const made = this.#queue.then(() => converse(command, item));
    this.#queue = made.catch(() => {});
    return made;
  }

  atEnd(cleanUp) {
    this.#cleanUps.push(cleanUp);
  }

  async close() {
    await this.#queue;
    for (const cleanUp of this.#cleanUps.reverse()) cleanUp();
  }
}

/** Does what the journal asks, until it says what came of the command. */
async function converse(command, item) {
  const { method, target = "", args, nature, lookInto } = command;
  const request = { method, target: stored(target), arguments: packed(args) };
  let turn = await ask("command", { item, request, nature, keepsReceipt: !!lookInto });
  let own;
  while (turn.step !== "return") {
    if (turn.step === "send") {
      own = await carryOut(command, turn.arguments ? restored(turn.arguments) : args);
      if (own.result === "succeeded" && !own.error) {
        // The next command waits for a commit, which takes this outcome with it.
        tell("commandOutcome", storedOutcome(own));
        return own.value;
      }
      turn = await ask("commandOutcome", storedOutcome(own));
    } else {
      const { status, value } = await lookInto(restored(turn.receipt));
      turn = await ask("commandFinding", { status, value: packed(value) });
    }
  }
  if (turn.outcome?.isStandIn) return command.standIn?.(turn.outcome.value);
  const { value, error } = turn.outcome ? restored(turn.outcome) : own;
  if (error) throw error;
  return value;
}

const storedOutcome = ({ result, value, error }) => ({
  result,
  value: packed(value),
  error: stored(error),
});

async function carryOut({ send, isCertain }, args) {
  const sending = { keep: (receipt) => ask("commandReceipt", packed(receipt)) };
  try {
    const value = await within({ isInCommand: true }, () => send(args, sending));
    return { result: sending.result ?? "succeeded", value };
  } catch (error) {
    const hasFailed = neverConnected(error) || isCertain?.(error);
    return { result: sending.result ?? (hasFailed ? "failed" : "in doubt"), error };
  }
}

module.exports = { Recorder, givenRows, writing };
