/* exported answer, standardMillis */

// What conditions cannot work out in Python. Each question is [kind, text, ...details].

const ANSWERERS = {
  match(text, pattern, ignoreCase) {
    const [, source = pattern, flags = ""] = /^\/(.*)\/([gimsuy]*)$/.exec(pattern) ?? [];
    return new RegExp(source, ignoreCase && !flags.includes("i") ? `${flags}i` : flags).test(text);
  },

  date(text) {
    return Date.parse(text);
  },

  dateTime: (text, zone) => standardMillis(text, zone) ?? Date.parse(text),
};

/** Any form of the standards, such as a time alone, a week date or a named zone. */
function standardMillis(text, zone) {
  for (const reader of ["fromISO", "fromHTTP", "fromRFC2822", "fromSQL"]) {
    const moment = luxon.DateTime[reader](text, { zone });
    if (moment.isValid) return moment.toMillis();
  }
  return undefined;
}

/** A boolean, or milliseconds. Those of an invalid date reach Python as null. */
const answer = (kind, ...details) => ANSWERERS[kind](...details);
