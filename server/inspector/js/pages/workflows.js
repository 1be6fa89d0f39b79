// The deployed workflows. With `id` in its place, it shows just that one, with its history.

import { get } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { counted, date } from "inspector/format.js";
import { keepFilled, when } from "inspector/pages/live.js";
import {
  changeList,
  pauseButton,
  rollBackButton,
  workflowPath,
} from "inspector/pages/workflow-actions.js";
import { linkTo } from "inspector/place.js";
import { empty, factList, titledCard } from "inspector/widgets.js";

const TONES = { active: "success", paused: "held", inactive: "inactive" };

export function workflows({ id }, { signal, setTitle }) {
  setTitle("Workflows");
  const element = html("div.page.workflows");
  const onDone = () => refresh();
  const refresh = keepFilled(element, signal, async () => {
    const [{ workflows: all }, { successes }, versions] = await Promise.all([
      get("/workflows"),
      get("/successes"),
      id && get(workflowPath(id, "/versions")),
    ]);
    const last = new Map(Object.entries(successes));
    const cardOf = (each) => card(each, last.get(each.id), onDone);
    if (!id) {
      return [
        html("h1", counted(all.length, "workflow")),
        all.sort((a, b) => a.name.localeCompare(b.name)).map(cardOf),
        !all.length && empty("No workflow is deployed. Add one with stepfold deploy."),
      ];
    }
    const workflow = all.find((each) => each.id === id);
    return [
      html("a", { href: linkTo({ page: "workflows" }) }, "‹ All workflows"),
      workflow ? cardOf(workflow) : empty(`${id} is not deployed now.`),
      history(versions.history, workflow, onDone),
    ];
  });
  return { element };
}

function lastSuccess({ run, stoppedAt }) {
  return run ? html("a", { href: linkTo({ run }) }, when(stoppedAt)) : when(stoppedAt);
}

function card(workflow, success, onDone) {
  const { id, name, status, version } = workflow;
  const own = linkTo({ page: "workflows", id });
  const facts = {
    "Last success": [success ? lastSuccess(success) : "None"],
    "Next tick": workflow.schedules.map(({ node, next }) => [
      when(next),
      html("span.note", ` ${node}, ${date(next)}`),
    ]),
    Address: workflow.addresses.map(({ method, url }) => html("code", `${method} ${url}`)),
    Connection: workflow.connections.map(({ node, listener, problem }) =>
      listener
        ? `${node} is listening`
        : html("span.late", `${node}: ${problem ?? "not listening"}`),
    ),
    Version: [[`${version}, deployed `, when(workflow.deployedAt)]],
  };
  return html(
    "section.card.workflow",
    { "aria-label": name },
    html(
      "header",
      html("h2", html("a", { href: own }, name)),
      html("span.pill", { "data-status": TONES[status] }, status),
      html(
        "div.buttons",
        html("a", { href: linkTo({ of: id }) }, "Runs"),
        html("a", { href: own }, "History"),
        pauseButton(workflow, onDone),
        version > 1 && rollBackButton(workflow, onDone),
      ),
    ),
    html(
      "dl",
      Object.entries(facts)
        .filter(([, values]) => values.length)
        .map(([term, values]) => [html("dt", term), values.map((value) => html("dd", value))]),
    ),
  );
}

function history(entries, workflow, onDone) {
  const rows = entries.map(({ action, version, at, by, source, changes }) =>
    html(
      "li",
      html(
        "div",
        html(
          "p.name",
          action === "rolled back"
            ? `Rolled back to version ${version}`
            : `Version ${version} ${action}`,
        ),
        factList([date(at), by && `by ${by}`, source && `from ${source}`]),
        changeList(changes),
      ),
      action === "deployed" &&
        workflow &&
        version !== workflow.version &&
        rollBackButton(workflow, onDone, version),
    ),
  );
  return titledCard("History", html("ol.rows", rows));
}
