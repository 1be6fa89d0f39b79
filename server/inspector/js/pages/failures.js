// The home page's failed runs, in groups that have the same cause.

import { get } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { counted, date, number } from "inspector/format.js";
import { bulkButton } from "inspector/pages/bulk.js";
import { PERIODS, hoursAgo } from "inspector/pages/filters.js";
import { keepFilled, parts, redraw, when } from "inspector/pages/live.js";
import { goTo, linkTo } from "inspector/place.js";
import { empty, factList } from "inspector/widgets.js";

const USUAL_HOURS = "24";
const GROUPS_SHOWN = 50;
const ALL = "all";
const SET_APART = {
  retried: ["Retried", "The retry is under way, or has failed too and is listed above."],
  mended: ["Mended", "A retry has succeeded."],
};

export function failures(place, signal) {
  const hours =
    Object.hasOwn(PERIODS, place.hours) || place.hours === ALL ? place.hours : USUAL_HOURS;
  const period = html("p.note");
  const box = html("div.groups");
  const page = { signal, onDone: () => refresh() };
  let isShown = false;

  const refresh = keepFilled(box, signal, async () => {
    const endedSince = hours === ALL ? undefined : hoursAgo(hours);
    redraw(
      period,
      endedSince ? `Runs that have failed since ${date(endedSince)}` : "All failed runs",
    );
    const groups = new Map();
    const ask = (before) => get("/failures", { endedSince, before });
    for await (const part of parts(signal, ask)) {
      for (const group of part.groups) add(groups, group);
      if (part.next && !isShown) {
        redraw(
          box,
          html("p.note", "Still counting…"),
          groups.size > 0 && lists(groups, endedSince, page),
        );
      }
    }
    isShown = true;
    return lists(groups, endedSince, page);
  });

  const options = [...Object.entries(PERIODS), [ALL, "Any time"]].map(([value, text]) =>
    html("option", { value, selected: value === hours }, text),
  );
  const onchange = (event) => goTo({ page: "", hours: event.target.value });
  return html(
    "section.card.failures",
    { "aria-label": "Failures" },
    html(
      "header",
      html("div", html("h2", "Failures"), period),
      html("select", { "aria-label": "Period", onchange }, options),
    ),
    box,
  );
}

function add(groups, group) {
  const key = `${group.state} ${group.cause}`;
  const known = groups.get(key);
  if (!known) return void groups.set(key, group);
  known.runs += group.runs;
  if (group.lastAt > known.lastAt) known.lastAt = group.lastAt;
}

function lists(groups, endedSince, page) {
  const sorted = [...groups.values()].sort((a, b) => b.runs - a.runs);
  const byState = Object.groupBy(sorted, (group) => group.state);

  function list(state) {
    const filters = { status: "error", state, endedSince };
    const rest = byState[state].length - GROUPS_SHOWN;
    const more = html("a", { href: linkTo(filters) }, `${counted(rest, "smaller group")} more`);
    return html(
      "ul.rows",
      { "aria-label": SET_APART[state]?.[0] ?? "Not retried" },
      byState[state].slice(0, GROUPS_SHOWN).map((group) => row(group, filters, page)),
      rest > 0 && html("li", more),
    );
  }

  const calm = groups.size ? "Every failed run has been retried." : "No run has failed.";
  return [
    byState.open ? list("open") : empty(calm),
    Object.entries(SET_APART).map(
      ([state, [title, meaning]]) =>
        byState[state] && [html("h3", title, html("span.note", meaning)), list(state)],
    ),
  ];
}

function row(group, shared, page) {
  const filters = { ...shared, of: group.workflow, cause: group.cause };
  const isOpen = group.state === "open";
  return html(
    "li",
    { "data-status": isOpen ? "error" : group.state },
    html("span.tally", { title: counted(group.runs, "run") }, number(group.runs)),
    html(
      "div",
      html("a.name", { href: linkTo(filters) }, group.error ?? "The error has been erased"),
      factList([
        group.workflowName,
        group.node && `at ${group.node}`,
        [group.runs > 1 && "last ", when(group.lastAt)],
      ]),
    ),
    isOpen && group.error !== null && bulkButton("retry", filters, page),
  );
}
