// A date in an item is the text that `toISOString` writes, since items are JSON. It stays text, and
// also has what a Date has and text lacks. nodes/dates.py knows which timestamps are dates.
"use strict";

const { ask } = require("../sandbox/host");
const { perJob } = require("../sandbox/per-job");

const answers = perJob(() => new Map());

const isTimestamp = (value) =>
  typeof value === "string" && value.length === 24 && value.endsWith("Z") && new Date(value).toJSON() === value;

function isDate(value) {
  if (!isTimestamp(value)) return false;
  if (!answers().has(value)) answers().set(value, ask("isDate", value));
  return answers().get(value);
}

const asDate = (value) => (isDate(value) ? new Date(value) : value);

const READS_A_DATE = /^(get|to(Date|Time|ISO|UTC|Locale\w*)String$)/;

for (const name of Object.getOwnPropertyNames(Date.prototype).filter((each) => READS_A_DATE.test(each))) {
  const inherited = String.prototype[name];
  function ofDate(...given) {
    return new Date(this)[name](...given);
  }
  Object.defineProperty(String.prototype, name, {
    get() {
      return isDate(this) ? ofDate : inherited;
    },
    // Code may give text a method of that name.
    set(value) {
      Object.defineProperty(this, name, { value, writable: true, configurable: true });
    },
    configurable: true,
  });
}

module.exports = { asDate, isTimestamp };
