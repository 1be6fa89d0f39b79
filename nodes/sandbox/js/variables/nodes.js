// What `$('Node')`, `$node` and `$input` give.
"use strict";

const { ExpressionError } = require("../sandbox/errors");

/** `for (const index in list)` gives its indexes as text. */
const asIndex = (value) => (typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value);

/** `$('Node')`. */
class NodeReference {
  #variables;
  #name;

  constructor(variables, name) {
    this.#variables = variables;
    this.#name = name;
  }

  #output(output, run) {
    return this.#variables.data.output(this.#name, asIndex(output), asIndex(run));
  }

  #ancestor(index) {
    return this.#variables.lend(this.#variables.data.ancestor(this.#name, asIndex(index)));
  }

  get item() {
    return this.#ancestor(this.#variables.index);
  }

  pairedItem(index = this.#variables.index) {
    return this.#ancestor(index);
  }

  itemMatching(index) {
    if (index === undefined) throw new ExpressionError("itemMatching() needs the index of an input item");
    return this.#ancestor(index);
  }

  first(output, run) {
    return this.#variables.lend(this.#output(output, run).at(0));
  }

  last(output, run) {
    const batch = this.#output(output, run);
    return this.#variables.lend(batch.at(batch.count - 1));
  }

  all(output, run) {
    return this.#variables.lendAll(this.#output(output, run));
  }

  get isExecuted() {
    return this.#variables.fact("runCount", this.#name) > 0;
  }

  get context() {
    return this.#variables.fact("memory", this.#name);
  }

  get params() {
    return this.#variables.fact("parameters", this.#name);
  }
}

/** `$node["Node"]`, which picks the item by its position and not by its lineage. */
class NodeByPosition {
  #variables;
  #name;

  constructor(variables, name) {
    variables.fact("runCount", name);
    this.#variables = variables;
    this.#name = name;
  }

  get #item() {
    const { data, index, defaultRun } = this.#variables;
    const batch = data.output(this.#name, data.fact("connectedOutput", this.#name), defaultRun);
    if (!batch.has(index)) {
      throw new ExpressionError(`"${this.#name}" gave ${batch.count} item(s), so it has no item ${index}`);
    }
    return this.#variables.lend(batch.at(index));
  }

  get json() {
    return this.#item.json;
  }

  get data() {
    return this.#item.json;
  }

  get binary() {
    return filesWithoutData(this.#item);
  }

  get context() {
    return this.#variables.fact("memory", this.#name);
  }

  toJSON() {
    return { binary: this.binary, data: this.data, json: this.json };
  }

  get parameter() {
    return this.#variables.parametersOf(this.#name);
  }

  get runIndex() {
    return this.#variables.fact("runCount", this.#name) - 1;
  }
}

/** `$input`. Its methods are its own properties, so that they can be taken from it. */
function inputOf(variables) {
  const { input } = variables.data;
  const previous = () => variables.$prevNode.name;
  return {
    all: () => variables.lendAll(input),
    first: () => variables.lend(input.at(0)),
    last: () => variables.lend(input.at(input.count - 1)),
    get item() {
      return variables.$thisItem;
    },
    get context() {
      return variables.fact("memory", previous());
    },
    get params() {
      return variables.fact("parameters", previous());
    },
  };
}

function filesWithoutData({ binary = {} }) {
  const described = (file) => Object.keys(file).filter((key) => key !== "data").map((key) => [key, file[key]]);
  return Object.fromEntries(Object.entries(binary).map(([field, file]) => [field, Object.fromEntries(described(file))]));
}

module.exports = { NodeReference, NodeByPosition, inputOf, filesWithoutData };
