// The items of one output or, with no source, of the node's input, as one job sees them.
"use strict";

const { ask } = require("../sandbox/host");
const { copyOfItem, frozenItem } = require("./copies");
const { mapFiles, openFile } = require("./files");
const { listOf } = require("./lazy-list");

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

class Batch {
  /** By position, the items that no other job sees. */
  #own = [];
  #all;
  #every;
  #width = 1;
  #source;
  #convert;
  #cached;
  #copies;
  #isLazy;

  /** `cached` is from ./item-cache.js. With `copies`, the job is never given what is in there. */
  constructor({ source, count }, convert, { cached, copies, isLazy }) {
    this.count = count;
    this.#source = source;
    this.#convert = convert;
    this.#cached = cached;
    this.#copies = copies;
    this.#isLazy = isLazy;
  }

  has(position) {
    return Number.isInteger(position) && position >= 0 && position < this.count;
  }

  addOwn(position, record) {
    this.#own[position] ??= this.#convert(record, position);
  }

  add(position, record) {
    if (this.#cached) this.#cached.items[position] ??= frozenItem(this.#convert(record, position));
    else this.addOwn(position, record);
  }

  at(position) {
    if (!this.has(position)) return undefined;
    if (!this.#own[position] && !this.#cached?.items[position]) this.#fetchAround(position);
    if (this.#own[position]) return this.#own[position];
    const shared = this.#cached.items[position];
    return this.#copies ? (this.#own[position] = copyOfItem(shared)) : shared;
  }

  /** Each fetch is twice as wide as the last, so one item is cheap and many take few questions. */
  #fetchAround(position) {
    const [first, records] = ask("items", this.#source, position, this.#width);
    for (let at = 0; at < records.length; at++) this.add(first + at, records[at]);
    this.#width = Math.min(2 * this.#width, this.count);
  }

  /** What `all()` gives. It is the same list each time. */
  all() {
    if (!this.#isLazy) return this.everyItem();
    return (this.#all ??= listOf(this.count, (position) => this.at(position), () => this.everyItem()));
  }

  everyItem() {
    if (this.#cached && !this.#copies && !this.#own.length) return (this.#cached.all ??= Object.freeze(this.#gather()));
    return (this.#every ??= this.#gather());
  }

  #gather() {
    this.#width = this.count;
    const items = [];
    for (let position = 0; position < this.count; position++) items[position] = this.at(position);
    return items;
  }
}

module.exports = { Batch, toItem };
