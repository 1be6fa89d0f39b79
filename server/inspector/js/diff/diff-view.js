// Two runs side by side. Its place is {page: "diff", run, with}.

import { get, runPath } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { counted, date, number } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";
import { linkTo } from "inspector/place.js";
import { runPage } from "inspector/run/run-page.js";
import { PAGE, button, empty, statusPill } from "inspector/widgets.js";

export function diffView(place, page) {
  return runPage(place, page, (outline) => comparing(outline, place.with, page.signal));
}

function comparing({ run, forks }, given, signal) {
  const other = given ?? run.origin ?? forks[0]?.id;
  const results = html("div.stack", { "aria-busy": Boolean(other) && "true" });
  const show = (content) => fill(results, content).removeAttribute("aria-busy");
  let offset;

  async function load() {
    const found = await get(runPath(run.id, "/diff"), { with: other, offset, limit: PAGE });
    show([summary(found), steps(found, turnTo)]);
  }

  function turnTo(wanted) {
    offset = wanted;
    reload();
  }

  function onsubmit(event) {
    event.preventDefault();
    location.hash = linkTo({ page: "diff", run: run.id, with: field.value.trim() });
  }

  const reload = loader(signal, load, (error) => show(problem(error)));
  const field = html("input.id", { value: other, required: true, placeholder: "A run's id" });
  const form = html("form.wrap", { onsubmit }, html("label", "Compare with", field));
  form.append(html("button", "Compare"));
  if (other) reload();
  else show(empty("Give the id of another run, to see where the two part."));

  // A comparison reads both logs whole, so it is not made again at each step of a live run.
  let { status } = run;
  const follow = (outline) => other && status !== (status = outline.run.status) && reload();
  return { element: html("div.diff.stack", form, results), show: follow };
}

function summary({ a, b, verdict, caveats, parting }) {
  return html(
    "section.card",
    { "aria-label": "Where they part" },
    html("header", html("h2", verdict), caveats.map((text) => html("p.hint", text))),
    html("div.pair", about(a, "This run"), about(b, b.id === a.origin ? "Its origin" : "The other")),
    parting && [
      html("div.pair.differs", cell(parting.a, a), cell(parting.b, b)),
      changes("The data differs", parting.changes),
      changes("The workflow differs there", parting.edits),
      parting.hasMoreChanges && html("h3", "There are more differences at that step."),
    ],
  );
}

function about(run, role) {
  const link = html("a.id", { href: linkTo({ run: run.id }) }, run.id);
  const facts = [run.workflowName, date(run.startedAt), counted(run.steps, "step")];
  return html(
    "div",
    html("p.wrap", html("b", role), link, statusPill(run)),
    html("p.hint", facts.join(" · ")),
  );
}

function changes(title, found) {
  const change = ({ path, a, b }) => [
    html("h4.id", path),
    html("div.pair.values", html("pre", a), html("pre", b)),
  ];
  return found.length > 0 && [html("h3", title), found.map(change)];
}

function cell(side, run) {
  if (!side) return html("p.hint", "No such step.");
  const { step, node, text } = side;
  const href = linkTo({ run: run.id, step, node });
  return html("p.step", step !== null && html("a", { href }, `Step ${number(step)}`), html("span", text));
}

function steps({ a, b, rows, offset, rowCount }, turnTo) {
  const end = offset + rows.length;
  const row = (pair) =>
    html(
      pair.kind ? "li.pair.differs" : "li.pair",
      { title: pair.kind && "These differ" },
      cell(pair.a, a),
      cell(pair.b, b),
    );
  const pager = html(
    "div.buttons",
    html("span.count", `${number(offset + 1)} to ${number(end)}, of ${number(rowCount)}`),
    button("Previous page", "‹", () => turnTo(Math.max(offset - PAGE, 0)), offset === 0),
    button("Next page", "›", () => turnTo(end), end >= rowCount),
  );
  return html(
    "section.card",
    { "aria-label": "Steps" },
    html(
      "header",
      html("h2", "Step by step ", html("span.count", "Those that differ are marked.")),
      rowCount > rows.length && pager,
    ),
    html("ol", rows.map(row)),
  );
}
