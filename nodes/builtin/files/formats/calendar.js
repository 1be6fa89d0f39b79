/* exported readCalendar, writeEvent */

function readCalendar(text) {
  // A rule may end on a day, but the library reads only a time there.
  const timed = text.replace(/^(RRULE.*\bUNTIL=\d{8})(?=;|$)/gm, "$1T000000Z");
  return require("ts-ics").icsCalendarToObject(timed);
}

function writeEvent(event, details, zone) {
  const start = moment(event.start, zone);
  const end = moment(event.end || event.start, zone);
  const times = event.allDay
    ? { start: day(start), end: day(end.plus({ days: 1 })) }
    : { start: second(start.toUTC()), end: second(end.toUTC()) };
  const { error, value } = require("ics").createEvent({
    title: event.title,
    ...times,
    startInputType: "utc",
    endInputType: "utc",
    ...details,
  });
  if (error) throw new Error(`The event cannot be written: ${error.message}`);
  return value;
}

/** Text with no offset is a time in `zone`. */
function moment(text, zone) {
  const read = luxon.DateTime.fromISO(text.trim().replace(" ", "T"), { zone, setZone: true });
  if (!read.isValid) throw new Error(`"${text}" is not a date such as 2030-01-31T09:00`);
  return read;
}

const day = (time) => [time.year, time.month, time.day];
const second = (time) => [...day(time), time.hour, time.minute, time.second];
