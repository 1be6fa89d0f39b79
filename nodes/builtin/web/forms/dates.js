/* exported formatDate */

/** n8n reads the month as minutes, so formats written for it have `mm` where Luxon has `MM`. */
function formatDate(text, format, zone) {
  const day = luxon.DateTime.fromISO(text, { zone });
  return day.set({ minute: day.month }).toFormat(format);
}
