/* exported convert, convertV1 */
// Date & Time's arithmetic. Version 2 speaks Luxon's formats, and version 1 Moment's.

const DIGITS_OF_MILLIS = 12;

/** A value from Python, with its dates made dates again. */
function revived({ value, kind, zone }) {
  if (kind === "Date") return new Date(value ?? NaN);
  if (kind === "DateTime") return luxon.DateTime.fromISO(value, { zone: zoneNamed(zone) });
  return value;
}

function zoneNamed(name) {
  const zone = luxon.Info.normalizeZone(name);
  if (!zone.isValid) throw new Error(`${name} is not a time zone`);
  return zone;
}

/** The moment of a Unix time, which is in seconds if it is short or has a fraction. */
function unixMillis(value) {
  const number = Number(value);
  const count = Number.isInteger(number) ? number : number * 1000;
  if (!Number.isInteger(count)) return Number.isFinite(count) ? count : undefined;
  return String(count).length < DIGITS_OF_MILLIS ? count * 1000 : count;
}

function notADate(value, format) {
  const written = format ? `a date in the format ${format}` : "a date";
  return new Error(`${JSON.stringify(value)} is not ${written}`);
}

function quietly(moment) {
  moment.suppressDeprecationWarnings = true;
  return moment;
}

/** Text keeps an offset east of UTC, unless a zone is asked for. As in n8n, the rest is in UTC. */
function ownZone(value) {
  const [, hours, minutes = 0] = /\+(\d\d):?(\d\d)?/.exec(value) ?? [];
  return hours ? luxon.FixedOffsetZone.instance(hours * 60 + Number(minutes)) : "Etc/UTC";
}

function dateOf(given, zone, format) {
  const { DateTime } = luxon;
  const value = revived(given);
  if (DateTime.isDateTime(value)) return value;
  const millis = !format || Number.isInteger(value) ? unixMillis(value) : undefined;
  let date = DateTime.invalid("not a date");
  if (millis !== undefined) date = DateTime.fromMillis(millis);
  else if (typeof value === "string" && format) date = DateTime.fromFormat(value, format);
  else if (typeof value === "string") {
    date = DateTime.fromJSDate(quietly(require("moment"))(value).toDate());
  }
  if (!date.isValid) throw notADate(value, format);
  return date.setZone(zone ?? (typeof value === "string" ? ownZone(value) : "Etc/UTC"));
}

const OPERATIONS = {
  getCurrentDate({ includeTime, options }, zone) {
    const now = luxon.DateTime.now().setZone(zoneNamed(options.timezone || zone));
    return String(includeTime ? now : now.startOf("day"));
  },
  addToDate: ({ magnitude, timeUnit, duration }, zone) =>
    String(dateOf(magnitude, zone).plus({ [timeUnit]: duration })),
  subtractFromDate: ({ magnitude, timeUnit, duration }, zone) =>
    String(dateOf(magnitude, zone).minus({ [timeUnit]: duration })),
  formatDate({ date, format, customFormat, options }, zone) {
    if (!date.kind && (date.value ?? null) === null) return date.value;
    const moment = dateOf(date, options.timezone ? zone : undefined, options.fromFormat);
    return moment.toFormat(format === "custom" ? customFormat : format);
  },
  roundDate({ date, mode, toNearest, to }, zone) {
    const moment = dateOf(date, zone);
    return String(mode === "roundUp" ? moment.plus({ [to]: 1 }).startOf(to) : moment.startOf(toNearest));
  },
  getTimeBetweenDates({ startDate, endDate, units, options }, zone) {
    const span = dateOf(endDate, zone).diff(dateOf(startDate, zone), units);
    return options.isoString ? String(span) : span.toObject();
  },
  extractDate: ({ date, part }, zone) => dateOf(date, zone).get(part === "week" ? "weekNumber" : part),
};

const ACTIONS_V1 = {
  format({ value: given, custom, toFormat, options }, zone) {
    if (given.value === undefined) return undefined;
    const { fromFormat, fromTimezone, toTimezone } = options;
    const zoned = fromTimezone || toTimezone;
    const moment = quietly(require(zoned ? "moment-timezone" : "moment"));
    const known = (name) => {
      if (!moment.tz.zone(name)) throw new Error(`${name} is not a time zone`);
      return name;
    };
    const value = given.kind === "DateTime" ? given.value : revived(given);
    const read = [unixMillis(value) ?? value];
    if (typeof read[0] !== "number" && fromFormat) read.push(fromFormat);
    const date = zoned ? moment.tz(...read, known(fromTimezone || zone)) : moment(...read);
    if (!date.isValid() && fromFormat === null) throw notADate(value);
    return (zoned ? date.tz(known(toTimezone || zone)) : date).format(toFormat ?? (custom ? "" : "MM/DD/YYYY"));
  },
  calculate({ value: given, operation, duration, timeUnit, options }) {
    const moment = quietly(require("moment"));
    const [value, format] = [revived(given), options.fromFormat];
    const date = format ? moment(value, format, true) : moment(new Date(value));
    if (!date.isValid()) throw notADate(value, format);
    return date[operation](duration, timeUnit).toISOString();
  },
};

const convert = (operation, parameters, zone) => OPERATIONS[operation](parameters, zone);
const convertV1 = (action, parameters, zone) => ACTIONS_V1[action](parameters, zone);
