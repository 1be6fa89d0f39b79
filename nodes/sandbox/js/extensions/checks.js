"use strict";

const { ExpressionError } = require("../sandbox/errors");
const { isObject } = require("../values/long-numbers");

/** Fails the node. Any other error in an expression only leaves it without a value. */
function demand(holds, message) {
  if (!holds) throw new ExpressionError(message);
}

/** A conversion that has no meaning for the value gives nothing, and does not fail. */
function nothing() {}

module.exports = { demand, isObject, nothing };
