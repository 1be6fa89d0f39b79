"use strict";

const { ExpressionError } = require("../sandbox/errors");

/** Fails the node. Any other error in an expression only leaves it without a value. */
function demand(holds, message) {
  if (!holds) throw new ExpressionError(message);
}

function isObject(value) {
  return typeof value === "object" && value !== null;
}

/** A conversion that has no meaning for the value gives nothing, and does not fail. */
function nothing() {}

module.exports = { demand, isObject, nothing };
