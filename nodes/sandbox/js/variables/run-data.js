// The run's data, fetched from Python as it is read.
"use strict";

const { ExpressionError } = require("../sandbox/errors");
const { ask } = require("../sandbox/host");
const { Batch, toItem } = require("./batch");
const { cachedItems } = require("./item-cache");

const MAX_ANCESTORS_PER_QUESTION = 2048;

/** A plain error only leaves an expression undefined. */
function itemAtEnd({ error, quiet, batch, position }) {
  if (error) throw quiet ? new Error(error.message) : ExpressionError.of(error);
  return batch.at(position);
}

class RunData {
  #answers = new Map();
  #batches = new Map();
  #traces = new Map();
  #mayChangeItems;
  #width;

  /** Code changes the items that it is given. An expression that would is given copies. */
  constructor({ runIndex, mainInput, input, indexes, items, extra }, { mayChangeItems }) {
    this.runIndex = runIndex;
    this.extra = extra;
    this.#mayChangeItems = mayChangeItems;
    this.#width = Math.min(indexes?.length ?? input.count, MAX_ANCESTORS_PER_QUESTION) || 1;
    this.input = this.#open(input, `input ${mainInput}`, (record, item) => {
      record.paired = mainInput ? [{ item, input: mainInput }] : item;
      return toItem(record);
    });
    items.forEach((record, at) => record && this.input.addOwn(indexes ? indexes[at] : at, record));
  }

  /** Code must copy what is cached, which pays only if it is in a loop. */
  #open(described, kind, convert) {
    const comesAgain = !this.#mayChangeItems || this.runIndex > 0;
    const cached = comesAgain ? cachedItems(kind, described) : undefined;
    const isLazy = comesAgain && described.size > 0 && (this.#mayChangeItems || !cached);
    return new Batch(described, convert, { cached, copies: this.#mayChangeItems, isLazy });
  }

  /** The answer to a question that does not change while the node runs. */
  fact(...question) {
    const key = JSON.stringify(question);
    if (!this.#answers.has(key)) this.#answers.set(key, ask(...question));
    return this.#answers.get(key);
  }

  #batch(described) {
    const { source } = described;
    const key = `${source.output} ${source.run_index} ${source.node}`;
    if (!this.#batches.has(key)) this.#batches.set(key, this.#open(described, "output", toItem));
    return this.#batches.get(key);
  }

  /** With no output, it is the one that leads here. With no run, it is the last. */
  output(node, output, run) {
    return this.#batch(this.fact("output", node, output ?? null, run ?? -1));
  }

  /** The item of that node from which an input item descends. */
  ancestor(node, index) {
    if (!this.#traces.has(node)) this.#traces.set(node, new Map());
    const traces = this.#traces.get(node);
    if (!traces.has(index)) this.#trace(node, traces, this.#around(index));
    return itemAtEnd(traces.get(index));
  }

  /** The same for any item of any node. */
  trace(node, { previousNode, previousNodeOutput = 0, previousNodeRun = 0 }, position) {
    const answer = ask("trace", node, previousNode, previousNodeOutput, previousNodeRun, position);
    return itemAtEnd(this.#ends(answer)[0]);
  }

  #ends({ found, batches, items }) {
    const opened = batches.map((described) => this.#batch(described));
    const places = items.map(([number, position, record]) => {
      if (record) opened[number].add(position, record);
      return { batch: opened[number], position };
    });
    return found.map((each) => (typeof each === "number" ? places[each] : each));
  }

  /** What one item asks for, its neighbors will too. The more is asked, the more are traced at once. */
  #around(index) {
    if (!this.input.has(index)) return [index];
    const first = index - (index % this.#width);
    const length = Math.min(this.#width, this.input.count - first);
    this.#width = Math.min(2 * this.#width, MAX_ANCESTORS_PER_QUESTION);
    return Array.from({ length }, (_, at) => first + at);
  }

  #trace(node, traces, indexes) {
    this.#ends(ask("ancestors", node, indexes)).forEach((end, nth) => traces.set(indexes[nth], end));
  }
}

module.exports = { RunData };
