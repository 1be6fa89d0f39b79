// The run's data, fetched from Python as it is read. Whatever one item asks for is fetched for
// all the job's items at once, and never more of a batch than they need.
"use strict";

const { ExpressionError } = require("../sandbox/errors");
const { ask } = require("../sandbox/host");
const { mapFiles, openFile } = require("./files");

function pairedItemOf(paired) {
  if (typeof paired === "number") return { item: paired };
  const links = paired.map(({ item, input }) => (input ? { item, input } : { item }));
  return links.length === 1 ? links[0] : links;
}

function toItem({ json, paired, binary }) {
  const item = { json };
  if (binary) item.binary = mapFiles(binary, openFile);
  if (paired !== undefined) item.pairedItem = pairedItemOf(paired);
  return item;
}

/** The items of one output or, with no source, of the node's input. */
class Batch {
  #items = new Map();
  #all;

  constructor(source, count, convert = toItem) {
    this.source = source;
    this.count = count;
    this.convert = convert;
  }

  add(position, record) {
    if (!this.#items.has(position)) this.#items.set(position, this.convert(record, position));
  }

  has(position) {
    return Number.isInteger(position) && position >= 0 && position < this.count;
  }

  fetch(positions) {
    const missing = [...new Set(positions)].filter((each) => this.has(each) && !this.#items.has(each));
    for (let at = 0; at < missing.length; at += POSITIONS_PER_QUESTION) {
      const some = missing.slice(at, at + POSITIONS_PER_QUESTION);
      ask("items", this.source, some).forEach((record, nth) => this.add(some[nth], record));
    }
  }

  /** `likely` are the positions that will be wanted next. */
  at(position, likely = []) {
    if (this.has(position) && !this.#items.has(position)) this.fetch([position, ...likely]);
    return this.#items.get(position);
  }

  all() {
    if (!this.#all) {
      if (this.#items.size < this.count) ask("items", this.source, null).forEach((record, at) => this.add(at, record));
      this.#all = Array.from({ length: this.count }, (_, position) => this.#items.get(position));
    }
    return this.#all;
  }
}

const POSITIONS_PER_QUESTION = 10000;

/** A plain error only leaves an expression undefined. */
function itemAtEnd({ error, quiet, batch, position }) {
  if (error) throw quiet ? new Error(error.message) : ExpressionError.of(error);
  return batch.at(position);
}

class RunData {
  #answers = new Map();
  #batches = new Map();
  #traces = new Map();

  constructor({ runIndex, mainInput, count, indexes, items, extra }) {
    this.runIndex = runIndex;
    this.extra = extra;
    this.indexes = indexes ?? Array.from({ length: count }, (_, index) => index);
    this.input = new Batch(null, count, (record, item) => {
      record.paired = mainInput ? [{ item, input: mainInput }] : item;
      return toItem(record);
    });
    items.forEach((record, at) => record && this.input.add(this.indexes[at], record));
  }

  /** The answer to a question that does not change while the node runs. */
  fact(...question) {
    const key = JSON.stringify(question);
    if (!this.#answers.has(key)) this.#answers.set(key, ask(...question));
    return this.#answers.get(key);
  }

  #batch(source, count) {
    const key = `${source.output} ${source.run_index} ${source.node}`;
    if (!this.#batches.has(key)) this.#batches.set(key, new Batch(source, count));
    return this.#batches.get(key);
  }

  /** With no output, it is the one that leads here. With no run, it is the last. */
  output(node, output, run) {
    return this.#batch(...this.fact("output", node, output ?? null, run ?? -1));
  }

  /** The item of that node from which an input item descends. */
  ancestor(node, index) {
    if (!this.#traces.has(node)) this.#traces.set(node, new Map());
    const traces = this.#traces.get(node);
    if (!traces.has(index)) this.#trace(node, traces, traces.size ? [index] : this.indexes);
    if (!traces.has(index)) this.#trace(node, traces, [index]);
    return itemAtEnd(traces.get(index));
  }

  /** The same for any item of any node. */
  trace(node, { previousNode, previousNodeOutput = 0, previousNodeRun = 0 }, position) {
    const answer = ask("trace", node, previousNode, previousNodeOutput, previousNodeRun, position);
    return itemAtEnd(this.#ends(answer)[0]);
  }

  #ends({ found, items }) {
    const places = items.map(([source, count, position, record]) => {
      const batch = this.#batch(source, count);
      batch.add(position, record);
      return { batch, position };
    });
    return found.map((each) => (typeof each === "number" ? places[each] : each));
  }

  #trace(node, traces, indexes) {
    for (let at = 0; at < indexes.length; at += POSITIONS_PER_QUESTION) {
      const some = indexes.slice(at, at + POSITIONS_PER_QUESTION);
      this.#ends(ask("ancestors", node, some)).forEach((end, nth) => traces.set(some[nth], end));
    }
  }
}

module.exports = { RunData };
