// Items that stay in the context from job to job, so that a loop does not fetch them in each round.
// They are frozen, so that no job's changes can reach another.
"use strict";

const { heldIn } = require("../values/long-numbers");

/** Of their JSON. A batch counts in full, however little of it has been fetched. */
const MAX_BYTES = 16 * 2 ** 20;
const MIN_BATCH_BYTES = 4096;

/** The one that was used last comes last. */
const batches = new Map();
let totalBytes = 0;
heldIn(batches);

/** Where that batch's items are kept, if they are. A payload's digest names its content. */
function cachedItems(kind, { payload, size }) {
  if (size < MIN_BATCH_BYTES || size > MAX_BYTES) return undefined;
  const key = `${kind} ${payload}`;
  const cached = batches.get(key) ?? makeRoom(size);
  batches.delete(key);
  batches.set(key, cached);
  return cached;
}

function makeRoom(size) {
  if (!batches.size) totalBytes = 0;
  totalBytes += size;
  for (const [key, oldest] of batches) {
    if (totalBytes <= MAX_BYTES) break;
    totalBytes -= oldest.size;
    batches.delete(key);
  }
  return { size, items: [], all: undefined };
}

module.exports = { cachedItems };
