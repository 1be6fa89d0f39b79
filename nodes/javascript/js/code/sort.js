// Orders items by a comparator of the user's.
"use strict";

const { globalEval } = require("../sandbox/boot");
const pristine = require("../sandbox/pristine");

function order(comparator, values) {
  pristine.guard();
  const items = values.map((json) => ({ json }));
  const compare = globalEval(`(items) => (a, b) => {${comparator}\n}`)(items);
  return items.map((_, index) => index).sort((a, b) => compare(items[a], items[b]));
}

module.exports = { order };
