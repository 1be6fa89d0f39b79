// What a trigger has to tell the operator.
"use strict";

const { isLive, tell } = require("./scope");

function warn(text, details) {
  if (!isLive()) return;
  const cause = details?.error?.message ?? details?.message;
  tell("warn", cause && !String(text).includes(cause) ? `${text}: ${cause}` : String(text));
}

const LOGGER = { debug() {}, info() {}, warn, error: warn };

/** Many triggers only log that a poll has failed, or that they cannot read a message. */
const heard = (context) => Object.defineProperty(context, "logger", { value: LOGGER });

module.exports = { heard, warn };
