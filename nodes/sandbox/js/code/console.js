// What code prints goes to Python at once, so that it is kept even if the code is then killed.
"use strict";

const { ask } = require("../sandbox/host");

const PRINTING = ["log", "info", "warn", "error", "debug", "trace", "dir", "dirxml", "table"];
const SILENT = [
  ...["assert", "clear", "count", "countReset", "group", "groupCollapsed", "groupEnd"],
  ...["profile", "profileEnd", "time", "timeEnd", "timeLog", "timeStamp"],
];

function shown(value) {
  if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
  const path = [];
  return JSON.stringify(value, function (_, each) {
    if (typeof each === "bigint") return String(each);
    if (typeof each !== "object" || each === null) return each;
    path.length = path.indexOf(this) + 1;
    if (path.includes(each)) return "[Circular]";
    const plain = each instanceof Map || each instanceof Set ? [...each] : each;
    path.push(each, plain);
    return plain;
  });
}

function makeConsole() {
  let hasRoom = true;
  const print = (...values) => {
    hasRoom &&= ask("print", values.map(shown).join(" "));
  };
  return Object.fromEntries([...PRINTING.map((name) => [name, print]), ...SILENT.map((name) => [name, () => {}])]);
}

module.exports = { makeConsole };
