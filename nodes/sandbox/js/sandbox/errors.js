"use strict";

/** Fails the node. Any other error inside `{{ }}` only makes that part undefined. */
class ExpressionError extends Error {
  constructor(message, description) {
    super(message);
    this.name = "ExpressionError";
    if (description) this.description = description;
  }

  /** From Python's `Failure`. */
  static of({ message, description, details }) {
    return Object.assign(new ExpressionError(message, description), { details });
  }
}

/** Whatever was thrown, in the shape of Python's `Failure`. */
function failureOf(thrown) {
  if (typeof thrown?.message !== "string") {
    return { message: typeof thrown === "object" ? JSON.stringify(thrown) : String(thrown) };
  }
  const description = typeof thrown.description === "string" ? thrown.description : undefined;
  const details = thrown instanceof ExpressionError ? thrown.details : undefined;
  return { message: thrown.message || "Unknown error", description, details };
}

module.exports = { ExpressionError, failureOf };
