/* exported standardMillis */

/** The rarer forms of the standards, such as a time alone, a week date or a named zone. */
function standardMillis(text, zone) {
  const { fromHTTP, fromISO, fromRFC2822, fromSQL } = luxon.DateTime;
  const found = [fromISO, fromSQL, fromRFC2822, fromHTTP].map((read) => read(text, { zone }));
  return found.find((moment) => moment.isValid)?.toMillis();
}
