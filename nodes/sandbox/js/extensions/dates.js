"use strict";
// Methods of both Luxon's DateTime and JavaScript's Date.

const { demand, nothing } = require("./checks");
const strings = require("./strings");

const SHORT_UNITS = new Map(
  Object.entries({ hr: "hour", hrs: "hour", min: "minute", mins: "minute", sec: "second",
    secs: "second", ms: "millisecond" }),
);
const PLURAL_PART = /^(year|month|day|hour|minute|second|millisecond)s$/;
const SPAN_UNIT = /^(quarters|(year|month|week|day|hour|minute|second|millisecond)s?)$/;

const now = () => require("luxon").DateTime.now();

function asDateTime(date) {
  return date?.isLuxonDateTime ? date : require("luxon").DateTime.fromJSDate(date);
}

/** Gives a Date for a Date, and a DateTime for a DateTime. */
function changed(date, change) {
  const result = change(asDateTime(date));
  return date.isLuxonDateTime ? result : result.toJSDate();
}

function unitOf(name) {
  return SHORT_UNITS.get(name) ?? String(name).replace(PLURAL_PART, "$1");
}

/** One argument is a duration as Luxon takes it. Otherwise they are an amount and its unit. */
function durationOf(args) {
  const [amount = 0, unit = "minutes"] = args;
  return args.length === 1 ? args[0] : { [unitOf(unit)]: amount };
}

function extract(date, part = "week") {
  const fields = { week: "weekNumber", yearDayNumber: "ordinal" };
  // n8n counts the day of the year on the machine's clock.
  const clock = part === "yearDayNumber" ? asDateTime(date).setZone("system") : asDateTime(date);
  return clock.get(fields[part] ?? unitOf(part));
}

function isBetween(date, ...bounds) {
  demand(bounds.length === 2, "isBetween() needs two dates");
  const ends = bounds.map((end) => asDateTime(typeof end === "string" ? new Date(end) : end));
  if (!ends.every((end) => end.isValid)) return undefined;
  return Math.min(...ends) < date && date < Math.max(...ends);
}

function isInLast(date, amount = 0, unit = "minutes") {
  const [moment, end] = [asDateTime(date), now()];
  return end.minus(durationOf([amount, unit])) <= moment && moment <= end;
}

function diffTo(date, other, unit = "days") {
  const units = [unit].flat();
  for (const each of units) demand(SPAN_UNIT.test(each), `Time is not measured in ${each}`);
  const end = typeof other === "string" ? strings.toDateTime(other) : asDateTime(other);
  const [first = "days", ...rest] = units;
  const span = asDateTime(date).diff(end, [first, ...rest]);
  return rest.length ? span.toObject() : span.as(first);
}

const toMillis = (date) => (date.isLuxonDateTime ? date.toMillis() : date.getTime());

/** A date in an item is text, which cannot change. These act on a Date that is made from it. */
const SETTERS = Object.getOwnPropertyNames(Date.prototype).filter((name) => name.startsWith("set"));

module.exports = {
  ...Object.fromEntries(SETTERS.map((name) => [name, (date, ...args) => date[name](...args)])),
  plus: (date, ...args) => changed(date, (moment) => moment.plus(durationOf(args))),
  minus: (date, ...args) => changed(date, (moment) => moment.minus(durationOf(args))),
  beginningOf: (date, unit = "week") => changed(date, (moment) => moment.startOf(unitOf(unit))),
  endOfMonth: (date) => changed(date, (moment) => moment.endOf("month")),
  extract,
  format: (date, pattern, options) => asDateTime(date).toFormat(pattern, { ...options }),
  diffTo,
  diffToNow: (date, unit) => diffTo(date, now(), unit),
  isBetween,
  isInLast,
  isDst: (date) => asDateTime(date).isInDST,
  isWeekend: (date) => asDateTime(date).weekday >= 6,
  toDateTime: asDateTime,
  toInt: toMillis,
  toFloat: toMillis,
  toBoolean: nothing,
};
