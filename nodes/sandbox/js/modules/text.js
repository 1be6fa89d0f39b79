"use strict";

const { TextDecoder, TextEncoder } = require("text-encoding");

module.exports = { TextDecoder, TextEncoder };
