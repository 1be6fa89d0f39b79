"use strict";

module.exports = { structuredClone: require("structured-clone") };
