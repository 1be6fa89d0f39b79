import { html } from "inspector/dom.js";
import { counted, date, took } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { statusPill } from "inspector/widgets.js";

const CHILDREN_SHOWN = 4;

export function runHeader({ run, remarks, labels, parentStep, children, forks }) {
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
    html(
      "ul.facts",
      facts.filter(Boolean).map((fact) => html("li", fact)),
    ),
    html("nav.relatives", { "aria-label": "Related runs" }, relatives),
    notes.filter(Boolean).map((text) => html("p.remark", { "data-status": run.status }, text)),
  ];
}

function relative(kind, { id, status }, step) {
  return html(
    "a.chip",
    { href: linkTo({ run: id, step }), "data-status": status, title: status },
    `${kind} `,
    html("span.id", id),
  );
}
