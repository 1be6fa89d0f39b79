import { get, session } from "inspector/api.js";
import { diffView } from "inspector/diff/diff-view.js";
import { fill, printable } from "inspector/dom.js";
import { loader, problem } from "inspector/loading.js";
import { home } from "inspector/pages/home.js";
import { runList } from "inspector/pages/run-list.js";
import { signIn } from "inspector/pages/sign-in.js";
import { workflows } from "inspector/pages/workflows.js";
import { currentPlace, goTo, rewrite } from "inspector/place.js";
import { fixView } from "inspector/repair/fix-view.js";
import { runView } from "inspector/run/run-view.js";
import { timelineView } from "inspector/timeline/timeline-view.js";

/**
 * Each takes the place and `{signal, setTitle}`, and gives a view, which has an `element`. A view
 * that can go to another place without being made anew also has `goTo`, for places that it `isAt`.
 */
const PAGES = {
  "": home,
  workflows,
  runs: (place, page) => (place.run ? runView : runList)(place, page),
  timeline: timelineView,
  diff: diffView,
  fix: fixView,
};

const signOut = document.getElementById("sign-out");
const caller = document.getElementById("caller");
const search = document.getElementById("search");
const main = document.getElementById("view");

let shown = null;

function show({ isRefused = false } = {}) {
  const { token, ...place } = currentPlace();
  if (token !== undefined) {
    session.begin(token);
    rewrite(place);
  }
  signOut.hidden = search.hidden = !session.token();
  search.elements.text.value = place.text ?? "";
  fill(caller, session.caller && `${session.caller.name} (${session.caller.role})`);
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${place.page}` ? "page" : null;
  }
  if (session.caller && shown?.isAt?.(place)) {
    shown.goTo(place);
    return;
  }

  shown?.ending.abort();
  document.querySelector("dialog")?.close();
  const ending = new AbortController();
  shown = { ending };
  name("");
  if (!session.token()) display(signIn(isRefused, show));
  else if (!session.caller) identify(ending.signal);
  else {
    const setTitle = (title) => ending.signal.aborted || name(title);
    const open = Object.hasOwn(PAGES, place.page) ? PAGES[place.page] : home;
    display(open(place, { signal: ending.signal, setTitle }));
  }
}

function display(view) {
  Object.assign(shown, view);
  fill(main, view.element);
  view.element.querySelector("[autofocus]")?.focus();
}

/** A page offers only what the token's role allows, so it has to wait for that. */
function identify(signal) {
  async function load() {
    const found = await get("/me");
    if (signal.aborted) return;
    session.caller = found;
    show();
  }

  fill(main);
  loader(signal, load, (error) => fill(main, problem(error)))();
}

function name(title) {
  document.title = title ? `${printable(title)} · stepfold` : "stepfold";
}

addEventListener("hashchange", () => show());
session.addEventListener("change", (event) => show(event.detail));
search.addEventListener("submit", (event) => {
  event.preventDefault();
  goTo({ text: search.elements.text.value.trim() });
});
signOut.addEventListener("click", () => session.end(false));
show();
