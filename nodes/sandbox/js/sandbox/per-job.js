// The state that modules keep for one job. Jobs that wait share their context with others.
"use strict";

let slots = 0;
let current = { __proto__: null };

/** Gives a function that reads the value of the job in hand. `make` makes that on first need. */
function perJob(make) {
  const at = slots++;
  return () => (current[at] ??= make());
}

/** `values` holds a job's state from turn to turn. It is empty at first, and has no prototype. */
const enter = (values) => void (current = values);

/** Lets go of a job that has ended. */
const leave = () => enter({ __proto__: null });

module.exports = { perJob, enter, leave };
