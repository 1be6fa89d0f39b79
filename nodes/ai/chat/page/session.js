// What the browser keeps. While an answer is due, the tab keeps the whole conversation. If the chat
// remembers its visitors, the browser keeps that too, and it always keeps the session's id.

// A page that was opened with a password in its address may not fetch that address.
export const ADDRESS = location.origin + location.pathname;
export const remembers = "remembers" in document.querySelector("main").dataset;

const UNFINISHED = `${ADDRESS} unfinished`;
const STORAGES = remembers ? ["sessionStorage", "localStorage"] : ["sessionStorage"];

const unfinished = STORAGES.map((name) => using(name, readUnfinished)).find(Boolean);

export const sessionId = unfinished?.sessionId ?? (remembers ? lastingId() : newId());
export const keptTurns = unfinished?.turns;

let isForgotten = false;

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function keepTurns(turns) {
  if (isForgotten) return; // Leaving the page cuts off its requests, which changes their turns.
  const text = JSON.stringify({ sessionId, turns });
  for (const name of STORAGES) using(name, (storage) => storage.setItem(UNFINISHED, text));
}

export function forgetTurns() {
  for (const name of STORAGES) using(name, (storage) => storage.removeItem(UNFINISHED));
}

export function forgetSession() {
  isForgotten = true;
  forgetTurns();
  using("localStorage", (storage) => storage.removeItem(ADDRESS));
}

function readUnfinished(storage) {
  return JSON.parse(storage.getItem(UNFINISHED));
}

function lastingId() {
  const id = using("localStorage", (storage) => storage.getItem(ADDRESS)) ?? newId();
  using("localStorage", (storage) => storage.setItem(ADDRESS, id));
  return id;
}

/** A browser may refuse storage, as in a frame or when it is full. The chat works without. */
function using(name, action) {
  try {
    return action(window[name]);
  } catch {
    return null;
  }
}
