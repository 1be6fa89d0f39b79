// Orders items by a comparator of the user's.
"use strict";

const pristine = require("../sandbox/pristine");
const { compileFunction } = require("../values/rewriter");

function order(comparator, values) {
  pristine.guard();
  const items = values.map((json) => ({ json }));
  const compare = compileFunction(`(items) => (a, b) => {${comparator}\n}`)(items);
  return items.map((_, index) => index).sort((a, b) => compare(items[a], items[b]));
}

module.exports = { order };
