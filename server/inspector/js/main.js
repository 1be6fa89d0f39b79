import { session } from "inspector/api.js";
import { fill, printable } from "inspector/dom.js";
import { currentPlace, rewrite } from "inspector/place.js";
import { runList } from "inspector/run-list.js";
import { runView } from "inspector/run-view.js";
import { signIn } from "inspector/sign-in.js";

const signOut = document.getElementById("sign-out");

/** A view has an `element`. A run's has `goTo` too, for other places in the run that it `isAt`. */
let shown = null;

function show({ isRefused = false } = {}) {
  const { token, ...place } = currentPlace();
  if (token !== undefined) {
    session.begin(token);
    rewrite(place);
  }
  signOut.hidden = !session.token();
  if (session.token() && shown?.isAt?.(place.run)) {
    shown.goTo(place);
    return;
  }

  shown?.ending.abort();
  const ending = new AbortController();
  const page = { signal: ending.signal, setTitle: (title) => ending.signal.aborted || name(title) };
  name("");
  const open = place.run ? runView : runList;
  const view = session.token() ? open(place, page) : signIn(isRefused, show);
  shown = { ...view, ending };
  fill(document.getElementById("view"), view.element);
  view.element.querySelector("[autofocus]")?.focus();
}

function name(title) {
  document.title = title ? `${printable(title)} · stepfold` : "stepfold";
}

addEventListener("hashchange", () => show());
session.addEventListener("end", (event) => show(event.detail));
signOut.addEventListener("click", () => session.end(false));
show();
