// In the host a whole number above 2^53 is a BigInt, which n8n's libraries and drivers all write
// with every digit. Load this file before them, since some keep a `JSON.parse` of their own.
"use strict";

const path = require("node:path");
const exact = require("../../sandbox/js/values/exact-json");

exact.keepDigits(BigInt);

const { HOME, around, installed, nodeModule } = require("./n8n");

const isLong = (value) =>
  ["bigint", "string"].includes(typeof value) && exact.spellsLongNumber(String(value));

// This takes the place of n8n's own, which writes every BigInt as text.
BigInt.prototype.toJSON = function () {
  return isLong(this) ? exact.asJsonNumber(String(this)) : String(this);
};

const { isNaN } = globalThis;
globalThis.isNaN = (value) => typeof value !== "bigint" && isNaN(value);

// Each field of a column mapping that is a number passes through this.
const validation = installed(
  path.join(HOME, "node_modules/n8n-workflow/dist/cjs/type-validation.js"),
);
const { tryToParseNumber } = validation;
validation.tryToParseNumber = (value) => (isLong(value) ? BigInt(value) : tryToParseNumber(value));

/** Query parameters may be one number, which the nodes know only as a double or as text. */
const asParameter = (name, value) =>
  name === "options.queryReplacement" && typeof value === "bigint" ? String(value) : value;

/** The MySQL node calls `Number` on each query parameter, and assigns the results back. */
function keepMysqlParameters() {
  const helpers = nodeModule("MySql/v2/helpers/utils");
  around(helpers, "prepareQueryAndReplacements", (prepare, ...given) => {
    const prepared = prepare(...given);
    let { values } = prepared;
    return {
      ...prepared,
      get values() {
        return values;
      },
      set values(numbers) {
        values = numbers.map((number, at) => (isLong(values[at]) ? BigInt(values[at]) : number));
      },
    };
  });
}

module.exports = { asParameter, isLong, keepMysqlParameters };
