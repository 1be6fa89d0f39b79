// What someone on call wants to know first.

import { get } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { counted, number } from "inspector/format.js";
import { failures } from "inspector/pages/failures.js";
import { HOLDS } from "inspector/pages/filters.js";
import { keepFilled, when } from "inspector/pages/live.js";
import { pauseButton } from "inspector/pages/workflow-actions.js";
import { linkTo } from "inspector/place.js";
import { empty, factList, titledCard } from "inspector/widgets.js";

const DUE_SHOWN = 8;
const LATE_MS = 5000;

export function home(place, { signal, setTitle }) {
  setTitle("Home");
  const now = html("div.now");
  const refresh = keepFilled(now, signal, async () => {
    const [overview, { workflows }] = await Promise.all([get("/overview"), get("/workflows")]);
    return [workers(overview), held(overview, () => refresh()), due(overview, workflows)];
  });
  return { element: html("div.page.home", now, failures(place, signal)) };
}

function workers({ workers: alive, statuses, due: queued }) {
  const [status, words] = !alive
    ? ["unknown", "This database is too old to tell whether a worker is alive."]
    : alive.length
      ? ["success", `${counted(alive.length, "worker")} ${alive.length > 1 ? "are" : "is"} alive.`]
      : ["error", "No worker is alive, so no timer or schedule fires and no queued run begins."];
  const counts = ["running", "waiting"].map((each) =>
    html("a", { href: linkTo({ status: each }) }, `${number(statuses[each] ?? 0)} ${each}`),
  );
  return html(
    "section.card.workers",
    { "aria-label": "Workers", "data-status": status },
    html("p", { title: alive?.join("\n") }, words),
    factList([...counts, queued > 0 && `${number(queued)} due for a worker`]),
  );
}

function held(overview, onDone) {
  const rows = overview.held.map(({ reason, workflow, workflowName: name, runs }) =>
    html(
      "li",
      { "data-status": "held" },
      html("span.tally", { title: counted(runs, "run") }, number(runs)),
      html(
        "div",
        html("a.name", { href: linkTo({ status: "held", of: workflow, heldFor: reason }) }, name),
        html("p.note", HOLDS[reason] ?? reason),
      ),
      reason === "WorkflowPaused" && pauseButton({ id: workflow, name, status: "paused" }, onDone),
    ),
  );
  return section("Held", rows, "No run is held.");
}

function due({ timers, now }, workflows) {
  const ofRuns = timers.map(({ at, run }) => ({
    at,
    name: run.workflowName,
    href: linkTo({ run: run.id }),
    what: run.status === "waiting" ? `A run wakes at ${run.node}` : "A run waits for a worker",
  }));
  const ticks = workflows.flatMap(({ id, name, schedules }) =>
    schedules.map(({ node, next }) => ({
      at: next,
      name,
      href: linkTo({ page: "workflows", id }),
      what: `${node} ticks`,
    })),
  );
  const rows = [...ofRuns, ...ticks]
    .sort((a, b) => new Date(a.at) - new Date(b.at))
    .slice(0, DUE_SHOWN)
    .map(({ at, name, href, what }) => {
      const isLate = new Date(now) - new Date(at) > LATE_MS;
      return html(
        "li",
        html("div", html("a.name", { href }, name), html("p.note", what)),
        html(isLate ? "span.late" : "span.note", isLate && "due ", when(at, now)),
      );
    });
  return section("Due next", rows, "No timer or schedule is set.");
}

function section(title, rows, otherwise) {
  return titledCard(title, rows.length ? html("ul.rows", rows) : empty(otherwise));
}
