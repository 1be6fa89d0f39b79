// JSON in which a whole number keeps every digit, also above 2^53, where a double has too few.
//
// Everything that passes between Python and JavaScript is JSON, and this file is how both the
// sandbox and the host of n8n's nodes read and write it. Each has a kind of value that holds a long
// number's own digits, so the digits go wherever the value is copied and two ids are never confused.
"use strict";

const { parse: parseRounding, rawJSON } = JSON;

const WHOLE = /^-?[1-9]\d{15,}$/;
/** Text without a match has no long number, and is parsed at full speed. */
const MAY_HOLD_ONE = /(?<![\w."])\d{16,}\s*(?:[,\]}]|$)/;

const spellsLongNumber = (text) => WHOLE.test(text) && !Number.isSafeInteger(Number(text));

/** Makes `JSON.parse` give `fromDigits(text)` for each long number. Returns the new `parse`. */
function keepDigits(fromDigits) {
  return (JSON.parse = function parse(text, reviver) {
    if (!MAY_HOLD_ONE.test((text = `${text}`))) return parseRounding(text, reviver);
    return parseRounding(text, function (key, value, context) {
      if (typeof value === "number" && spellsLongNumber(context.source)) value = fromDigits(context.source);
      return typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
    });
  });
}

/** What a long number's `toJSON` gives, so that it is written without quotes. */
const asJsonNumber = (digits) => rawJSON(digits);

module.exports = { asJsonNumber, keepDigits, parseRounding, spellsLongNumber };
