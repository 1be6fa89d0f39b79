"use strict";

const LENGTH = 40;
const HARMLESS_LENGTH = 8;

/** Quotes text in a message. It is not cut within a word, since half a secret would not be masked. */
function excerpt(text) {
  if (text.length <= LENGTH) return JSON.stringify(text);
  const words = text.slice(0, LENGTH).replace(/[\w.+/=%~-]+$/, "");
  return JSON.stringify(`${words || text.slice(0, HARMLESS_LENGTH)}…`);
}

module.exports = { excerpt };
