"use strict";

const { ExpressionError } = require("../sandbox/errors");
const { spellsLongNumber } = require("../values/exact-json");
const { excerpt } = require("../values/excerpt");
const { longNumber } = require("../values/long-numbers");
const { demand } = require("./checks");
const numbers = require("./numbers");

const HASHES = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3"];
const COUNTED_UNITS = ["ms", "s", "us", "excel"];

const CURRENCY_NAMES = `B/. Br Bs BZ$ C$ CHF Ft Gs J$ KM Kč kn kr L lei Lek MT NT$ P Q R Rb RD$ RM Rp
  S S/. TT$ Z$ zł $b ƒ ден Дин. лв`.split(/\s+/);
const CURRENCY = new RegExp(
  CURRENCY_NAMES.sort((a, b) => b.length - a.length)
    .map((name) => name.replace(/[$.]/g, "\\$&"))
    .concat("\\p{Currency_Symbol}")
    .join("|"),
  "gu",
);

const NOT_IN_SNAKE_CASE = /[[!-\/:-@\[-`\{-~\u2000-\u206f\u2e00-\u2e7f]--_]/gv;

const bytesOf = (text, encoding) => require("../modules/buffer").Buffer.from(text, encoding);
const base64Encode = (text) => bytesOf(text).toString("base64");

/** A well-formed character of UTF-8 beyond ASCII, in text that has one character for each byte. */
const UTF8_SEQUENCE = new RegExp(
  String.raw`([\xc2-\xdf]|\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef]T|\xed[\x80-\x9f]|\xf0[\x90-\xbf]T|[\xf1-\xf3]TT|\xf4[\x80-\x8f]T)T`
    .replaceAll("T", String.raw`[\x80-\xbf]`),
  "g",
);

/** A byte that is no part of UTF-8 becomes the Latin-1 character of its number, and so is not lost. */
function base64Decode(text) {
  const bytes = bytesOf(text, "base64");
  const decoded = bytes.toString();
  if (!decoded.includes("\ufffd")) return decoded;
  return bytes.toString("latin1").replace(UTF8_SEQUENCE, (sequence) => bytesOf(sequence, "latin1").toString());
}

function hash(text, algorithm) {
  const name = algorithm?.toLowerCase() ?? "md5";
  if (name === "base64") return base64Encode(text);
  demand(HASHES.includes(name), `hash() knows ${HASHES.join(", ")} and base64, and not ${name}`);
  const { createHash } = require("../modules/hashes");
  return createHash(name === "sha3" ? "sha3-512" : name).update(text).digest("hex");
}

function numberIn(text, parse) {
  const number = parse(text.replace(CURRENCY, ""));
  demand(!Number.isNaN(number), `${excerpt(text)} is not a number`);
  return number;
}

const longIn = (text, radix = 10) => (radix === 10 && spellsLongNumber(text) ? longNumber(text) : undefined);

const toInt = (text, radix) => longIn(text, radix) ?? numberIn(text, (digits) => parseInt(digits, radix));

function toFloat(text) {
  demand(!text.includes(","), `${excerpt(text)} has a comma, but only a point can mark decimals`);
  return numberIn(text, parseFloat);
}

function toDate(text) {
  const date = new Date(text);
  demand(!Number.isNaN(date.getTime()), `${excerpt(text)} is not a date`);
  if (!text.includes(":")) date.setHours(0, 0, 0);
  return date;
}

function toDateTime(text, format) {
  const { DateTime } = require("luxon");
  if (COUNTED_UNITS.includes(format)) return numbers.toDateTime(Number(text), format);
  if (format) return DateTime.fromFormat(text, format);
  for (const read of [DateTime.fromISO, DateTime.fromHTTP, DateTime.fromRFC2822, DateTime.fromSQL]) {
    const moment = read(text.trim(), { setZone: true });
    if (moment.isValid) return moment;
  }
  const moment = DateTime.fromJSDate(new Date(text.trim()));
  demand(moment.isValid, `${excerpt(text)} is not a date`);
  return moment;
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new ExpressionError(`parseJson() was not given JSON: ${error.message}`);
  }
}

function toSentenceCase(text) {
  const capitalise = (_, first, rest) => first.toUpperCase() + rest.toLowerCase();
  return text.replace(/(\p{L})([^.!?]*)/gu, capitalise);
}

function quote(text, mark = '"') {
  return mark + text.replaceAll("\\", "\\\\").replaceAll(mark, () => `\\${mark}`) + mark;
}

module.exports = {
  ...require("./addresses"),
  ...require("./markdown"),

  length: (text) => text.length,
  isNumeric: (text) => !text.includes(" ") && text.trim() !== "" && !Number.isNaN(Number(text)),

  toBoolean: (text) => !["", "0", "false", "no"].includes(text.toLowerCase()),
  toNumber: (text) => longIn(text) ?? numberIn(text, Number),
  toInt,
  toWholeNumber: toInt,
  toFloat,
  toDecimalNumber: toFloat,
  toDate,
  toDateTime,
  parseJson,
  toJsonString: (text) => JSON.stringify(text),

  toSentenceCase,
  toSnakeCase: (text) => text.toLowerCase().replace(/[ -]/g, "_").replace(NOT_IN_SNAKE_CASE, ""),
  toTitleCase: (text) => require("title-case").titleCase(text),
  replaceSpecialChars: (text) => require("transliteration").transliterate(text, { unknown: "?" }),
  removeTags: (text) => text.replace(/<[^>]*>?/g, ""),
  quote,

  hash,
  base64Encode,
  base64Decode,
  urlEncode: (text, whole) => (whole ? encodeURI : encodeURIComponent)(text),
  urlDecode: (text, whole) => (whole ? decodeURI : decodeURIComponent)(text),
};
