// The state that modules keep for one job. Jobs that wait share their context with others.
"use strict";

const slots = [];
let current;

/** Whenever a job takes a turn, `use` is given its own value, which `make` made for it. */
function perJob(make, use) {
  slots.push({ make, use });
  if (current) fill(slots.length - 1);
}

function fill(at) {
  const { make, use } = slots[at];
  use((current[at] ??= make()));
}

/** `values` holds a job's state from turn to turn, and is empty at first. */
function enter(values) {
  current = values;
  for (let at = 0; at < slots.length; at++) fill(at);
}

/** Lets go of a job that has ended. */
const leave = () => enter([]);

module.exports = { perJob, enter, leave };
