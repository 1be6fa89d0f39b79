// Where this V8 differs from the one in which n8n runs, in ways that change results.
"use strict";

// A library that n8n loads gives JSON this way to write large integers.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value() {
    return String(this);
  },
  writable: true,
  configurable: true,
});

const NARROW_SPACE = "\u202f";
const PERIOD_AND_TIME = /^(dayPeriod hour|(hour|minute|second|fractionalSecond) dayPeriod)$/;
const SPACED_YEAR_MARK = /^ (?=[гр]\.)/;

/** Chromium's locale data has plain spaces where Node's has narrow ones, as before "PM". */
function withNarrowSpaces(parts) {
  parts.forEach((part, at) => {
    if (part.type === "dayPeriod") part.value = part.value.replace("\xa0", NARROW_SPACE);
    if (part.type !== "literal") return;
    const joinsPeriod = PERIOD_AND_TIME.test(`${parts[at - 1]?.type} ${parts[at + 1]?.type}`);
    part.value = part.value.replace(joinsPeriod ? /^ $/ : SPACED_YEAR_MARK, NARROW_SPACE);
  });
  return parts;
}

const { prototype } = Intl.DateTimeFormat;
const { formatToParts, formatRangeToParts, resolvedOptions } = prototype;
const PLAINLY_SPACED = /^(ar|he|hi|ja|ko|nl|th|zh)\b/;

function spaced(format, parts) {
  const matters = parts.some((part) => part.type === "dayPeriod" || SPACED_YEAR_MARK.test(part.value));
  return matters && !PLAINLY_SPACED.test(resolvedOptions.call(format).locale) ? withNarrowSpaces(parts) : parts;
}

Object.assign(prototype, {
  formatToParts(date) {
    return spaced(this, formatToParts.call(this, date));
  },
  formatRangeToParts(start, end) {
    return spaced(this, formatRangeToParts.call(this, start, end));
  },
  formatRange(start, end) {
    return this.formatRangeToParts(start, end).map((part) => part.value).join("");
  },
});
