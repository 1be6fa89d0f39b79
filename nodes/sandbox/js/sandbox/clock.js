// Dates follow the run's clock and Luxon its time zone. Timers keep a time of their own.
"use strict";

const { asDate } = require("../values/timestamps");
const { onLoad } = require("./boot");
const pristine = require("./pristine");

const SystemDate = Date;
const systemNow = Date.now;
let skew = 0;
const now = () => systemNow() + skew;

globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
  construct: (_, args, target) => Reflect.construct(SystemDate, args.length ? args : [now()], target),
  apply: () => new SystemDate(now()).toString(),
});
SystemDate.now = now;

let zone;
let luxonSettings;
let luxonDefaults;

onLoad.set("luxon", (luxon) => {
  luxonSettings = luxon.Settings;
  const names = Object.getOwnPropertyNames(luxonSettings);
  const settable = names.filter((name) => Object.getOwnPropertyDescriptor(luxonSettings, name).set);
  luxonDefaults = Object.fromEntries(settable.map((name) => [name, luxonSettings[name]]));
  luxonSettings.defaultZone = zone;
  const { fromJSDate } = luxon.DateTime;
  luxon.DateTime.fromJSDate = (date, options) => fromJSDate(asDate(date), options);
  pristine.watch(...Object.values(luxon));
});

/** In the order they are due. Their time moves only when one fires, so the order never varies. */
let timers = [];
let timerTime = 0;
let lastTimerId = 0;

function schedule(timer) {
  const due = timerTime + timer.delay;
  timers.splice(timers.findLastIndex((other) => other.due <= due) + 1, 0, { ...timer, due });
}

function setTimer(repeats, callback, delay, ...args) {
  if (typeof callback !== "function") throw new TypeError("The callback must be a function");
  const id = ++lastTimerId;
  schedule({ id, repeats, callback, args, delay: delay >= 1 && delay < 2 ** 31 ? +delay : 1 });
  const handle = { ref: () => handle, unref: () => handle, [Symbol.toPrimitive]: () => id };
  return handle;
}

function clearTimer(handle) {
  timers = timers.filter((timer) => timer.id !== Number(handle));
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
  const timer = timers.shift();
  timerTime = timer.due;
  if (timer.repeats) schedule(timer);
  timer.callback(...timer.args);
}

const untilNextTimer = () => (timers.length ? timers[0].due - timerTime : undefined);

function setNow(millis) {
  skew = millis - systemNow();
}

function reset(runZone) {
  zone = runZone;
  timers = [];
  timerTime = lastTimerId = 0;
  if (luxonSettings) Object.assign(luxonSettings, luxonDefaults, { defaultZone: zone });
}

module.exports = { setNow, reset, fireTimer, untilNextTimer };
