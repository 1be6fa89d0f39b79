import { Unreachable } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";

const HIDDEN_TAB_MS = 10_000;
const RETRY_MS = 2000;

const trouble = document.getElementById("trouble");

export function problem(error) {
  return html(
    "p.problem",
    { role: "alert" },
    error.message.replace(/^./, (c) => c.toUpperCase()),
  );
}

/**
 * Runs `load` when asked, but never twice at once: what is asked for meanwhile becomes one more run.
 * `load` may return the milliseconds after which it wants to run again. While the server is away, it
 * is tried again; other errors go to `onError`. It ends with `signal`.
 */
export function loader(signal, load, onError) {
  let isBusy = false;
  let isAsked = false;
  let timer;

  async function once() {
    try {
      const delay = await load();
      trouble.hidden = true;
      return delay;
    } catch (error) {
      if (signal.aborted) return null;
      if (!(error instanceof Unreachable)) return void onError(error);
      fill(trouble, `${error.message}. Trying again…`).hidden = false;
      return RETRY_MS;
    }
  }

  async function ask() {
    isAsked = true;
    if (isBusy) return;
    isBusy = true;
    let delay;
    while (isAsked && !signal.aborted) {
      isAsked = false;
      clearTimeout(timer);
      delay = await once();
    }
    isBusy = false;
    if (delay) timer = setTimeout(ask, document.hidden ? HIDDEN_TAB_MS : delay);
    else timer = null;
  }

  document.addEventListener("visibilitychange", () => timer && ask(), { signal });
  return ask;
}

/** An element that is filled with what `produce` gives, once it has. */
export function later(produce) {
  const box = html("div", { "aria-busy": "true" });
  produce()
    .catch(problem)
    .then((content) => fill(box, content).removeAttribute("aria-busy"));
  return box;
}
