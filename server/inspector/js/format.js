const DURATIONS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
];
const SIZES = [
  ["MB", 1_000_000],
  ["kB", 1000],
];

const dateAndTime = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});
const timeOnly = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const date = (iso) => dateAndTime.format(new Date(iso));
export const time = (iso) => timeOnly.format(new Date(iso));

const tenths = (value) => Math.round(value * 10) / 10;

export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  const [unit, length] = DURATIONS.find(([, each]) => ms >= 2 * each) ?? ["s", 1000];
  return `${tenths(ms / length)} ${unit}`;
}

export function size(bytes) {
  const found = SIZES.find(([, each]) => bytes >= each);
  return found ? `${tenths(bytes / found[1])} ${found[0]}` : counted(bytes, "byte");
}

export function took(run) {
  return run.stoppedAt && duration(new Date(run.stoppedAt) - new Date(run.startedAt));
}

/** "n8n-nodes-base.httpRequest" gives "http request". */
export function typeName(type) {
  const name = type.slice(type.lastIndexOf(".") + 1);
  return name.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
}
