// How the database drivers read the columns that they would get wrong: long numbers and days.
"use strict";

const { isLong, keepMysqlParameters } = require("./long_numbers");
const { around, installed } = require("./n8n");

const DAY = /^\d{4}-\d\d-\d\d$/;
const [BIGINT, NUMERIC, DATE, DATE_ARRAY] = [20, 1700, 1082, 1182];

/**
 * The job in hand, which has the host to itself if it uses a driver. A pooled connection reads its
 * rows in the scope of the job that opened it.
 */
let reading;

const readColumnsFor = (job) => (reading = job);

/**
 * A DATE has no time, but must become a moment. This is the first at which it is that day in UTC,
 * in the workflow's zone and on the machine, so it is the same day in whichever it is read.
 */
function momentOf(day) {
  const { DateTime } = installed("luxon");
  const zones = ["utc", reading.workflow.timezone, "system"];
  return new Date(Math.max(...zones.map((zone) => DateTime.fromISO(day, { zone }))));
}

function readPostgresColumns() {
  const { types } = installed("pg-promise")().pg;
  // The node would round the text that it is given, but leaves any other value alone.
  const whole = (text) =>
    isLong(text) && reading.node.parameters.options?.largeNumbersOutput === "numbers"
      ? BigInt(text)
      : text;
  const otherDate = types.getTypeParser(DATE);
  const date = (text) => (DAY.test(text) ? momentOf(text) : otherDate(text));
  types.setTypeParser(BIGINT, whole);
  types.setTypeParser(NUMERIC, whole);
  types.setTypeParser(DATE, date);
  types.setTypeParser(DATE_ARRAY, (text) => types.arrayParser.create(text, date).parse());
}

function readMysqlColumns() {
  keepMysqlParameters();
  const driver = installed("mysql2/promise");
  const typeCast = (field, next) => {
    if (field.type !== "DATE") return next();
    const text = field.string("ascii");
    return text && momentOf(text);
  };
  for (const name of ["createConnection", "createPool"]) {
    around(driver, name, (create, options) =>
      create({ supportBigNumbers: true, ...(!options.dateStrings && { typeCast }), ...options }),
    );
  }
}

module.exports = { readColumnsFor, readMysqlColumns, readPostgresColumns };
