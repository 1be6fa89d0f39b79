import { may } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { counted, date, took } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { runActions } from "inspector/repair/actions.js";
import { factList, statusPill } from "inspector/widgets.js";

const CHILDREN_SHOWN = 4;

/** `view` is `{page, step, refresh}`: which page it heads, and what `runActions` needs. */
export function runHeader(view) {
  const summary = html("div.summary");
  const bar = html("div.run-bar");
  let latest;
  // Beside a fix, a plain Retry would be mistaken for one with that fix.
  const actions = () => view.page !== "fix" && runActions(() => latest, view);

  function show(outline) {
    latest = outline;
    fill(summary, summaryOf(outline));
    // A button that was replaced at each step of a live run would lose its clicks and its focus.
    const fresh = html("div", pages(outline, view.page), actions());
    if (fresh.textContent !== bar.textContent) fill(bar, [...fresh.children]);
  }

  return { element: html("section.run-header", summary, bar), show };
}

function summaryOf({ run, remarks, labels, parentStep, children, forks }) {
  const facts = [
    html("span.id", run.id),
    run.mode,
    date(run.startedAt),
    counted(run.steps, "step") + (run.stoppedAt ? ` in ${took(run)}` : ""),
    run.key && `key ${run.key}`,
    ...Object.entries(labels).map(([key, value]) => `${key}=${value}`),
  ];
  const originKind = run.mode === "retry" ? "Retry of" : "Fork of";
  const relatives = [
    run.parent && relative("Parent", { id: run.parent }, parentStep),
    run.origin && relative(originKind, { id: run.origin }),
    ...forks.map((each) => relative(each.mode === "retry" ? "Retried as" : "Forked as", each)),
    ...children
      .slice(0, CHILDREN_SHOWN)
      .map((each) => relative(each.mode === "error" ? "Error workflow" : "Child", each)),
    children.length > CHILDREN_SHOWN &&
      html("a.chip", { href: linkTo({ parent: run.id }) }, "All children"),
  ];
  const notes = [...remarks, run.erased && "Its data has been erased. Only its decisions remain."];
  return [
    html("h1", run.workflowName),
    statusPill(run),
    factList(facts),
    html("nav.relatives", { "aria-label": "Related runs" }, relatives),
    notes.filter(Boolean).map((text) => html("p.remark", { "data-status": run.status }, text)),
  ];
}

function pages({ run, options }, shown) {
  const titles = {
    runs: "Steps",
    timeline: "Timeline",
    diff: run.origin ? "Compare with origin" : "Compare",
    fix: run.status === "error" && options.canEdit && may("admin") && "Try a fix",
  };
  const link = ([page, title]) =>
    title &&
    html(
      "a",
      { href: linkTo({ page, run: run.id }), "aria-current": page === shown && "true" },
      title,
    );
  return html("nav.segments", { "aria-label": "Views of the run" }, Object.entries(titles).map(link));
}

function relative(kind, { id, status }, step) {
  return html(
    "a.chip",
    { href: linkTo({ run: id, step }), "data-status": status, title: status },
    `${kind} `,
    html("span.id", id),
  );
}
