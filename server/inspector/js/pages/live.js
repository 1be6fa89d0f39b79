// What the pages about many runs share: they keep themselves up to date, and ask in parts.

import { fill, html } from "inspector/dom.js";
import { date } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";

const REFRESH_MS = 2000;
const REST_PER_WORK = 5;
const UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000 };

const relative = new Intl.RelativeTimeFormat("en");

/**
 * Keeps `box` filled with what `produce` gives, and returns a function that asks at once. What is
 * slow to find is asked for less often, so that an open tab never keeps the server busy.
 */
export function keepFilled(box, signal, produce) {
  async function load() {
    const began = performance.now();
    redraw(box, await produce());
    return Math.max(REFRESH_MS, REST_PER_WORK * (performance.now() - began));
  }

  box.ariaBusy = "true";
  const ask = loader(signal, load, (error) => redraw(box, problem(error)));
  ask();
  return ask;
}

/** Leaves alone what has not changed, and with it the user's selection and focus. */
export function redraw(box, ...content) {
  const [old, fresh] = [box, fill(html("div"), content)].map((each) => [...each.childNodes]);
  if (old.length !== fresh.length) box.replaceChildren(...fresh);
  else
    old.forEach((each, index) => each.isEqualNode(fresh[index]) || each.replaceWith(fresh[index]));
  box.ariaBusy = null;
}

/** The replies of a search that the server answers a part at a time. `ask` takes the cursor. */
export async function* parts(signal, ask, before) {
  do {
    signal.throwIfAborted();
    const part = await ask(before);
    yield part;
    before = part.next;
  } while (before);
}

/** Such as "5 minutes ago" or "in 2 days". */
export function when(iso, now = Date.now()) {
  const ms = new Date(iso) - new Date(now);
  const [unit, length] = Object.entries(UNITS).find(([, each]) => Math.abs(ms) >= each) ?? [];
  const near = ms > 0 ? "within a minute" : "just now";
  const text = unit ? relative.format(Math.round(ms / length), unit) : near;
  return html("time", { datetime: iso, title: date(iso) }, text);
}
