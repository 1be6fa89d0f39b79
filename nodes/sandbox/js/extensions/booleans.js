"use strict";

const { nothing } = require("./checks");

const asNumber = (flag) => Number(flag);

module.exports = {
  toBoolean: (flag) => flag,
  toInt: asNumber,
  toFloat: asNumber,
  toNumber: asNumber,
  toDateTime: nothing,
};
