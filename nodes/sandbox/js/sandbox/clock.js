// Dates follow the run's clock and Luxon its time zone. Timers keep a time of their own.
"use strict";

const { asDate } = require("../values/timestamps");
const { onLoad } = require("./boot");
const { perJob } = require("./per-job");
const pristine = require("./pristine");

const SystemDate = Date;
const systemNow = Date.now;

/** Its timers are in the order they are due. Their time moves only when one fires, so the order never varies. */
const own = perJob(() => ({ zone: "UTC", luxon: undefined, timers: [], timerTime: 0, lastTimerId: 0 }));

let skew = 0;
/** In a rehearsal, the clock moves only by being read. */
let paced;
/** Each time that this turn has read, and how often. A turn that is replayed reads the same again. */
let readings = [];
let replayed = [];
let replayedAt = 0;

function now() {
  const past = replayedAt < replayed.length ? replayed[replayedAt] : undefined;
  if (past && --past[1] === 0) replayedAt++;
  const time = past ? past[0] : paced ? Math.floor(paced.from + paced.pace * paced.read++ ** 2) : systemNow() + skew;
  const last = readings.length ? readings[readings.length - 1] : undefined;
  if (last?.[0] === time) last[1]++;
  else readings[readings.length] = [time, 1];
  return time;
}

globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
  construct: (_, args, target) => Reflect.construct(SystemDate, args.length ? args : [now()], target),
  apply: () => new SystemDate(now()).toString(),
});
SystemDate.now = now;

let luxonSettings;
let luxonDefaults;
const luxonNames = [];

function currentLuxonSettings() {
  const settings = {};
  for (let at = 0; at < luxonNames.length; at++) settings[luxonNames[at]] = luxonSettings[luxonNames[at]];
  return settings;
}

function useLuxonSettings() {
  if (luxonSettings) Object.assign(luxonSettings, own().luxon ?? { ...luxonDefaults, defaultZone: own().zone });
}

onLoad.set("luxon", (luxon) => {
  luxonSettings = luxon.Settings;
  const names = Object.getOwnPropertyNames(luxonSettings);
  luxonNames.push(...names.filter((name) => Object.getOwnPropertyDescriptor(luxonSettings, name).set));
  luxonDefaults = currentLuxonSettings();
  // Luxon reads the clock once for a cache of its own. That is no reading of any job's.
  luxonSettings.now = () => systemNow() + skew;
  luxon.DateTime.utc(2000);
  luxonSettings.now = luxonDefaults.now;
  useLuxonSettings();
  const { fromJSDate } = luxon.DateTime;
  luxon.DateTime.fromJSDate = (date, options) => fromJSDate(asDate(date), options);
  pristine.watch(...Object.values(luxon));
});

function schedule(timer) {
  const { timers, timerTime } = own();
  const due = timerTime + timer.delay;
  timers.splice(timers.findLastIndex((other) => other.due <= due) + 1, 0, { ...timer, due });
}

function setTimer(repeats, callback, delay, ...args) {
  if (typeof callback !== "function") throw new TypeError("The callback must be a function");
  const id = ++own().lastTimerId;
  schedule({ id, repeats, callback, args, delay: delay >= 1 && delay < 2 ** 31 ? +delay : 1 });
  const handle = { ref: () => handle, unref: () => handle, [Symbol.toPrimitive]: () => id };
  return handle;
}

function clearTimer(handle) {
  own().timers = own().timers.filter((timer) => timer.id !== Number(handle));
}

Object.assign(globalThis, {
  setTimeout: (...args) => setTimer(false, ...args),
  setInterval: (...args) => setTimer(true, ...args),
  setImmediate: (callback, ...args) => setTimer(false, callback, 0, ...args),
  clearTimeout: clearTimer,
  clearInterval: clearTimer,
  clearImmediate: clearTimer,
});

function fireTimer() {
  const timer = own().timers.shift();
  own().timerTime = timer.due;
  if (timer.repeats) schedule(timer);
  timer.callback(...timer.args);
}

const untilNextTimer = () => (own().timers.length ? own().timers[0].due - own().timerTime : undefined);

/** A job's first turn gives its time zone. */
function beginTurn({ now: millis, pace, zone }, pastReadings = []) {
  skew = millis - systemNow();
  paced = pace ? { from: millis, pace, read: 0 } : undefined;
  readings = [];
  replayed = pastReadings;
  replayedAt = 0;
  if (zone) own().zone = zone;
  useLuxonSettings();
}

/** For a job that waits. */
function keepSettings() {
  if (luxonSettings) own().luxon = currentLuxonSettings();
}

module.exports = { beginTurn, keepSettings, readings: () => readings, fireTimer, untilNextTimer };
