// Orders items by a comparator of the user's.
"use strict";

const { ask } = require("../sandbox/host");
const pristine = require("../sandbox/pristine");
const { addRows } = require("../sandbox/rows");
const { compileFunction } = require("../values/rewriter");

/** Its rows are the items' indexes, in their new order. */
function order(comparator, count) {
  const items = [];
  while (items.length < count) for (const json of ask("values", items.length)) items.push({ json });
  pristine.guard();
  const compare = compileFunction(`(items) => (a, b) => {${comparator}\n}`)(items);
  addRows(items.map((_, index) => index).sort((a, b) => compare(items[a], items[b])));
}

module.exports = { order };
