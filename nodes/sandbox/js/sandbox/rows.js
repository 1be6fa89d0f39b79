// A long list that a job gives beside its value. It goes to Python in parts as it grows, so that
// its size is checked on the way, and no part takes long to read.
"use strict";

const { askInJson } = require("./host");
const { toJson } = require("./boot");
const { perJob } = require("./per-job");

const PART_CHARS = 1 << 18;
const FIRST_PART_ROWS = 16;

const own = perJob(() => ({ rows: [], perPart: FIRST_PART_ROWS, last: undefined }));

/** The last part is held back, since it can go with the job's value. */
function closePart() {
  if (own().last) askInJson("rows", own().last);
  own().last = toJson(own().rows);
  const growth = PART_CHARS / own().last.length;
  own().perPart = own().rows.length * (growth < 16 ? growth : 16);
  own().rows = [];
}

function addRow(row) {
  own().rows[own().rows.length] = row;
  if (own().rows.length >= own().perPart) closePart();
}

function addRows(list) {
  for (let at = 0; at < list.length; at++) addRow(list[at]);
}

/** As JSON. */
function lastPart() {
  if (own().rows.length) closePart();
  return own().last ?? "[]";
}

module.exports = { addRow, addRows, lastPart };
