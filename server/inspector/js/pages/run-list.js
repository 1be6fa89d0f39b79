import { get } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { date, number, took } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";
import { linkTo } from "inspector/place.js";
import { empty, statusPill } from "inspector/widgets.js";

const RUNS_PER_PAGE = 50;
const REFRESH_MS = 2000;
const HOUR_MS = 3_600_000;

const STATUSES = ["running", "waiting", "held", "success", "error", "canceled", "new"];
const AGES = { 1: "Last hour", 24: "Last day", 168: "Last week", 720: "Last 30 days" };
const FIELDS = {
  workflow: ["Workflow", "Id or name"],
  node: ["At node", "Name"],
  error: ["Error", "Text in it"],
  key: ["Key", "Run key"],
  label: ["Execution Data", "KEY=VALUE"],
};
const COLUMNS = ["Status", "Workflow", "Run", "Mode", "At node", "Steps", "Started", "Took"];

export function runList(place, { signal, setTitle }) {
  setTitle("Runs");
  const { status, hours, before, parent } = place;
  const texts = Object.fromEntries(Object.keys(FIELDS).map((name) => [name, place[name]]));
  const filters = { status, hours, parent, ...texts };
  const results = html("div.card.results", { "aria-busy": "true" });
  const show = (content) => fill(results, content).removeAttribute("aria-busy");
  let seen;

  async function load() {
    const page = await get("/runs", {
      ...texts,
      ...(status === "held" ? { held: true } : { status }),
      since: hours && new Date(Date.now() - hours * HOUR_MS).toISOString(),
      parent,
      before,
      limit: RUNS_PER_PAGE,
    });
    // Redrawing an unchanged table would take the user's selection and focus away.
    if (seen !== (seen = JSON.stringify(page))) show(table(page, filters, before));
    // These may read every run, so they are not asked again and again.
    return texts.error || texts.label || status === "held" ? null : REFRESH_MS;
  }

  loader(signal, load, (error) => show(problem(error)))();
  return { element: html("div.run-list", statusLinks(filters), filterForm(filters), results) };
}

function statusLinks(filters) {
  const link = (status) =>
    html(
      "a",
      { href: linkTo({ ...filters, status }), "aria-current": status === filters.status && "true" },
      status ?? "all",
    );
  return html("nav.segments", { "aria-label": "Status" }, link(undefined), STATUSES.map(link));
}

function filterForm(filters) {
  function onsubmit(event) {
    event.preventDefault();
    location.hash = linkTo({ ...filters, ...Object.fromEntries(new FormData(event.target)) });
  }

  const fields = Object.entries(FIELDS).map(([name, [label, placeholder]]) => {
    const pattern = name === "label" && ".*=.*";
    return html(
      "label",
      label,
      html("input", { name, placeholder, pattern, value: filters[name] }),
    );
  });
  const ages = [["", "Any time"], ...Object.entries(AGES)].map(([value, text]) =>
    html("option", { value, selected: value === filters.hours }, text),
  );
  return html(
    "form.filters",
    { onsubmit },
    fields,
    html("label", "Started", html("select", { name: "hours" }, ages)),
    html("button.primary", "Filter"),
    isFiltered(filters) && html("a", { href: linkTo({}) }, "Clear"),
    filters.parent && html("p", "Only the runs started by ", runLink(filters.parent)),
  );
}

function isFiltered(filters) {
  return Object.values(filters).some(Boolean);
}

function runLink(id) {
  return html("a.id", { href: linkTo({ run: id }) }, id);
}

function table({ runs, next }, filters, before) {
  if (!runs.length) {
    return empty(isFiltered(filters) || before ? "No run matches." : "There are no runs yet.");
  }
  return [
    html(
      "table",
      html(
        "thead",
        html(
          "tr",
          COLUMNS.map((name) => html("th", name)),
        ),
      ),
      html("tbody", runs.map(row)),
    ),
    (before || next) &&
      html(
        "nav.pages",
        { "aria-label": "Pages" },
        before && html("a", { href: linkTo(filters) }, "‹ Newest"),
        next && html("a", { href: linkTo({ ...filters, before: next }) }, "Older ›"),
      ),
  ];
}

function row(run) {
  const cells = [
    statusPill(run),
    html("a.name", { href: linkTo({ run: run.id }) }, run.workflowName),
    runLink(run.id),
    run.mode,
    run.node,
    number(run.steps),
    date(run.startedAt),
    took(run),
  ];
  return html(
    "tr",
    cells.map((cell) => html("td", cell)),
  );
}
