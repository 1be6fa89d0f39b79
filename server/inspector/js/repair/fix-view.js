// Trying a fix. Its place is {page: "fix", run}.

import { get, may, post, runPath } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { number, typeName } from "inspector/format.js";
import { later, problem } from "inspector/loading.js";
import { parameterEditor } from "inspector/repair/editor.js";
import { versionChoice } from "inspector/repair/fields.js";
import { fork, retry } from "inspector/repair/new-runs.js";
import { rehearsalReport } from "inspector/repair/rehearsal.js";
import { download } from "inspector/run/excerpts.js";
import { runPage } from "inspector/run/run-page.js";
import { empty } from "inspector/widgets.js";

const INTRODUCTION =
  "Change a parameter, and rehearse it. The nodes really run, but each reply comes from the " +
  "logs of this run and of recent ones. Nothing is sent, and nothing is stored.";

/** The latest fix is kept, so that its edits outlast a look at the run's steps. */
let kept;

export function fixView(place, page) {
  return runPage(place, page, (outline) => {
    if (!may("admin")) return { element: empty("Trying a fix needs the role admin.") };
    if (!outline.options.canEdit) {
      return { element: empty("This run is erased, or its workflow is Python code.") };
    }
    if (kept?.id !== outline.run.id) kept = { id: outline.run.id, ...fixing(outline) };
    kept.show(outline);
    return kept;
  });
}

function fixing(first) {
  const { run } = first;
  const editing = html("div");
  const report = html("div.stack.report", { "aria-live": "polite" });
  const next = html("div.stack.next");
  const rehearseButton = html("button.primary", { onclick: rehearse }, "Rehearse");
  let outline = first;
  let editors = [];
  let deployed = false;
  let edition = 0;

  const changed = () => editors.filter((each) => each.isChanged());

  function open() {
    editors = [];
    forget();
    const nodes = later(async () => {
      const found = await get(runPath(run.id, "/parameters"), { deployed });
      if (!editing.contains(nodes)) return null;
      const onchange = () => {
        choice.relabel();
        forget();
      };
      editors = found.nodes.map((node) => parameterEditor(node, onchange));
      const choice = nodeChoice(editors, run.node);
      return choice.element;
    });
    fill(editing, nodes);
  }

  /** What was rehearsed is no longer what would run. */
  function forget() {
    edition += 1;
    fill(report, html("p.hint", INTRODUCTION));
    fill(next);
  }

  async function rehearse() {
    const asked = edition;
    rehearseButton.disabled = true;
    fill(next);
    fill(report, html("p.hint", { "aria-busy": "true" }, "Rehearsing…"));
    try {
      const texts = changed().map((each) => [each.node.name, each.checkedText()]);
      const fix = { deployed, parameters: Object.fromEntries(texts) };
      const found = await post(runPath(run.id, "/rehearse"), fix);
      if (asked !== edition) return;
      fill(report, rehearsalReport(found));
      fill(next, nextSteps(fix));
    } catch (error) {
      if (asked === edition) fill(report, problem(error));
    } finally {
      rehearseButton.disabled = false;
      report.scrollIntoView({ block: "nearest" });
    }
  }

  function nextSteps(fix) {
    // A retry begins where the run stopped, so it would not take these nodes again.
    const [past] = changed()
      .map((each) => each.node)
      .filter((node) => node.firstStep !== null && node.name !== run.node)
      .sort((a, b) => a.firstStep - b.firstStep);
    const fetch = () => post(runPath(run.id, "/file"), fix, { asBlob: true });
    const action = (selector, name, onclick) => html(`button${selector}`, { onclick }, name);
    return [
      past &&
        html(
          "p.remark",
          { "data-status": "held" },
          `${past.name} ran at step ${number(past.firstStep)}, and a retry keeps what it gave. ` +
            "To run it again, fork from the step before.",
        ),
      html(
        "div.wrap",
        past && action(".primary", "Fork with it", () => fork(run, past.firstStep - 1, fix)),
        outline.options.canRetry &&
          action(past ? "" : ".primary", "Retry with it", () => retry(run, fix)),
        download({ name: `${run.workflowName}.json`, fetch }, "Download the file", "button"),
      ),
    ];
  }

  const version = versionChoice(run, ({ target }) => {
    deployed = Boolean(target.value);
    open();
  });
  open();
  const element = html(
    "div.fix",
    html("section.card.stack", { "aria-label": "Change" }, html("h2", "Change"), version, editing),
    html(
      "section.card.stack",
      { "aria-label": "Rehearsal" },
      html("header", html("h2", "Rehearsal"), rehearseButton),
      report,
      next,
    ),
  );
  return { element, show: (fresh) => (outline = fresh) };
}

function nodeChoice(editors, firstNode) {
  const shown = html("div");
  const label = ({ node, isChanged }) =>
    `${node.name} (${typeName(node.type)})${isChanged() ? ", changed" : ""}`;
  const options = editors.map((each) =>
    html("option", { selected: each.node.name === firstNode }, label(each)),
  );
  const onchange = () => fill(shown, editors[select.selectedIndex].element);
  const select = html("select", { "aria-label": "Node", onchange }, options);
  onchange();
  return {
    element: html("div.stack", html("label.field", "Node", select), shown),
    relabel: () => fill(options[select.selectedIndex], label(editors[select.selectedIndex])),
  };
}
