"use strict";

const { isLong } = require("../values/long-numbers");
const { demand } = require("./checks");

const EXCEL_DAY_OF_1970 = 25569;

const TO_MILLIS = new Map([
  ["ms", (count) => count],
  ["s", (count) => count * 1000],
  ["us", (count) => count / 1000],
  ["excel", (count) => (count - EXCEL_DAY_OF_1970) * 86400 * 1000],
]);

function toDateTime(count, unit = "ms") {
  demand(TO_MILLIS.has(unit), `toDateTime() counts in ms, s, us or excel, and not in ${unit}`);
  return require("luxon").DateTime.fromMillis(TO_MILLIS.get(unit)(count));
}

function format(number, locale = "en-US", options = {}) {
  try {
    return number.toLocaleString(locale, options);
  } catch {
    return String(number);
  }
}

function isEven(number) {
  demand(Number.isInteger(number), `${number} is not whole, so it is neither even nor odd`);
  return BigInt(number) % 2n === 0n;
}

const round = (number, places = 0) => (isLong(number) ? number : Number(number.toFixed(places)));

module.exports = {
  abs: Math.abs,
  ceil: Math.ceil,
  floor: Math.floor,
  round,
  format,
  isInteger: Number.isInteger,
  isEven,
  isOdd: (number) => !isEven(number),
  toBoolean: (number) => number !== 0,
  toInt: (number) => round(number),
  toFloat: (number) => number,
  toDateTime,
};
