// In a rehearsal, a job's clock begins at the time of the recorded step, and moves only by being read.
"use strict";

const { current, isLive } = require("./scope");

const SystemDate = Date;
const systemNow = Date.now;

function now() {
  const clock = isLive() && current().job.order.clock;
  if (!clock) return systemNow();
  clock.read = (clock.read ?? -1) + 1;
  return Math.floor(clock.from + clock.pace * clock.read ** 2);
}

/** A proxy makes every date slower, so a host that never rehearses goes without. */
function obeyClocksOfJobs() {
  if (SystemDate.now === now) return;
  SystemDate.now = now;
  globalThis.Date = SystemDate.prototype.constructor = new Proxy(SystemDate, {
    construct: (_, args, target) => Reflect.construct(SystemDate, args.length ? args : [now()], target),
  });
}

module.exports = { obeyClocksOfJobs };
