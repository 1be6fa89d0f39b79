import { get } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { counted, date, took } from "inspector/format.js";
import { bulkButtons } from "inspector/pages/bulk.js";
import {
  HOLDS,
  filterChips,
  filterForm,
  filtersIn,
  forApi,
  statusLinks,
} from "inspector/pages/filters.js";
import { keepFilled, parts, redraw } from "inspector/pages/live.js";
import { linkTo } from "inspector/place.js";
import { empty, statusPill } from "inspector/widgets.js";

const RUNS_PER_PAGE = 50;
const PARTS_PER_COUNT = 4;
const COLUMNS = ["Status", "Workflow", "Run", "Key", "At node", "Started", "Ended", "Took"];

export function runList(place, { signal, setTitle }) {
  const filters = filtersIn(place);
  const { before } = place;
  setTitle(filters.text ?? "Runs");
  const results = html("div.card.results");
  const total = html("h1", "Runs");
  const progress = searchProgress();
  const actions = bulkButtons(filters, { signal, onDone: () => refresh() });
  let isShown = false;

  /** The first time, it shows what it has found so far. A refresh shows only the whole. */
  async function findPage(query) {
    const [runs, named] = [[], []];
    const ask = (from) =>
      get("/search", { ...query, before: from, limit: RUNS_PER_PAGE - runs.length });
    let page;
    for await (const part of parts(signal, ask, before)) {
      runs.push(...part.runs);
      named.push(...part.named);
      const byId = new Map([...named, ...runs].map((run) => [run.id, run]));
      page = { runs: [...byId.values()], next: part.next };
      if (!part.next || runs.length === RUNS_PER_PAGE) break;
      if (isShown) continue;
      if (byId.size) redraw(results, table(page.runs));
      await progress.tell(part.reached);
    }
    progress.element.hidden = isShown = true;
    return page;
  }

  async function count(query) {
    let [runs, asked] = [0, 0];
    const ask = (from) => get("/search/count", { ...query, before: from });
    for await (const part of parts(signal, ask)) {
      runs += part.runs;
      if (part.next && ++asked === PARTS_PER_COUNT) return `At least ${counted(runs, "run")}`;
    }
    return counted(runs, "run");
  }

  const refresh = keepFilled(results, signal, async () => {
    const query = forApi(filters);
    const { runs, next } = await findPage(query);
    const isFiltered = before || Object.keys(filters).length;
    const content = () =>
      runs.length
        ? [table(runs), pages(filters, before, next)]
        : [empty(isFiltered ? "No run matches." : "There are no runs yet.")];
    redraw(results, content()); // counting may take a while
    actions.hidden = !runs.length;
    redraw(total, before || next ? await count(query) : counted(runs.length, "run"));
    return content();
  });

  actions.hidden = true;
  const element = html(
    "div.page.run-list",
    statusLinks(filters),
    filterForm(filters),
    filterChips(filters),
    html("header", total, actions),
    progress.element,
    results,
  );
  return { element };
}

/** Says how far a long search has come. `tell` returns once the user lets it go on. */
function searchProgress() {
  const words = html("span");
  const button = html("button", { onclick }, "Stop");
  const element = html("p.searching", { role: "status", hidden: true }, words, button);
  let stop = null;

  function onclick() {
    stop?.resolve();
    stop = stop ? null : Promise.withResolvers();
    fill(button, stop ? "Search further" : "Stop");
  }

  function tell(reached) {
    fill(words, reached ? `Searched back to ${date(reached)} so far.` : "Searching…");
    element.hidden = false;
    return stop?.promise;
  }

  return { element, tell };
}

function pages(filters, before, next) {
  return (
    (before || next) &&
    html(
      "nav.pages",
      { "aria-label": "Pages" },
      before && html("a", { href: linkTo(filters) }, "‹ Newest"),
      next && html("a", { href: linkTo({ ...filters, before: next }) }, "Older ›"),
    )
  );
}

function table(runs) {
  const headings = COLUMNS.map((name) => html("th", name));
  return html("table", html("thead", html("tr", headings)), html("tbody", runs.map(row)));
}

function row(run) {
  const href = linkTo({ run: run.id });
  const trouble = run.error ?? HOLDS[run.held];
  const retry = run.retriedAs && html("a", { href: linkTo({ run: run.retriedAs }) }, "retried");
  const cells = {
    status: statusPill(run),
    workflow: [
      html("a.name", { href }, run.workflowName),
      trouble && html("p", { title: trouble }, trouble),
    ],
    run: [html("a.id", { href }, run.id), html("p", run.mode, retry && [", ", retry])],
    key: run.key,
    node: run.node,
    started: date(run.startedAt),
    ended: run.stoppedAt && date(run.stoppedAt),
    took: took(run),
  };
  return html(
    "tr",
    Object.entries(cells).map(([name, cell]) => html("td", { "data-column": name }, cell)),
  );
}
