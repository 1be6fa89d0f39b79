"use strict";

const { withDigitsAsText } = require("../values/long-numbers");
const querystring = require("querystring").default;

const stringify = (fields, ...rest) => querystring.stringify(withDigitsAsText(fields), ...rest);

module.exports = { ...querystring, stringify, encode: stringify };
