// Where the user is, as the URL's fragment says it: #/runs?status=error, or #/runs/ID?step=9.
// A place is `{page, run, ...query}`.

import { queryOf } from "inspector/api.js";

// Browsers stop a page that rewrites its URL as often as a held arrow key repeats.
const REWRITE_DELAY_MS = 120;

let rewriting;

export function linkTo({ page = "runs", run, ...query }) {
  return `#/${page}${run ? `/${encodeURIComponent(run)}` : ""}${queryOf(query)}`;
}

export function currentPlace() {
  clearTimeout(rewriting);
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const [, page = "", run] = path.split("/");
  return { ...Object.fromEntries(new URLSearchParams(query)), page, run: run || undefined };
}

/** If the user is there already, the page is shown anew. */
export function goTo(place) {
  const before = location.href;
  location.hash = linkTo(place);
  if (location.href === before) dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Changes the URL without an entry in the browser's history. */
export function rewrite(place) {
  clearTimeout(rewriting);
  history.replaceState(null, "", linkTo(place));
}

export function rewriteSoon(place) {
  clearTimeout(rewriting);
  rewriting = setTimeout(rewrite, REWRITE_DELAY_MS, place);
}
