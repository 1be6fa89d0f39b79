"use strict";

const util = require("util");

// The library lacks these two, and their tables are too large to load before they are wanted.
for (const name of ["TextDecoder", "TextEncoder"]) {
  Object.defineProperty(util, name, { get: () => require("./text")[name], enumerable: true });
}

module.exports = util;
