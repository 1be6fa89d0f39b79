// The filters of the list of runs: as its place has them, as the API takes them, and as a form.

import { html } from "inspector/dom.js";
import { date } from "inspector/format.js";
import { goTo, linkTo } from "inspector/place.js";

const MINUTE_MS = 60_000;

export const PERIODS = { 1: "Last hour", 24: "Last day", 168: "Last week", 720: "Last 30 days" };

const STATUSES = ["running", "waiting", "held", "success", "error", "canceled", "new"];
const FIELDS = {
  workflow: ["Workflow", "Part of its name"],
  node: ["At node", "Name"],
  error: ["Error", "Text in it"],
  key: ["Key", "Run key"],
  label: ["Execution Data", "KEY=VALUE"],
};
const STATES = {
  open: ["Not retried", { retried: false }],
  retried: ["Retried, and not mended", { retried: true, mended: false }],
  mended: ["Mended", { mended: true }],
};
export const HOLDS = {
  WorkflowPaused: "Its workflow is paused",
  Queued: "Queued behind other runs",
  CallsInDoubt: "A call may or may not have arrived",
  RequestChanged: "A request has changed",
  Suspected: "Its process kept dying",
  Unavailable: "No worker has its code",
  CodeChanged: "Its code has changed",
  Restored: "Restored from a backup",
  Imported: "Imported",
};

/** The filters that only a link or the search box sets, each in words. */
const CHIPS = {
  text: (text) => `Matching “${text}”`,
  of: (id) => `Workflow ${id}`,
  cause: () => "With one cause",
  state: (state) => STATES[state]?.[0] ?? state,
  heldFor: (reason) => HOLDS[reason] ?? reason,
  endedSince: (iso) => `Ended since ${Number.isNaN(Date.parse(iso)) ? iso : date(iso)}`,
  parent: (id) => `Started by ${id}`,
};

export function filtersIn(place) {
  const names = ["status", "hours", ...Object.keys(FIELDS), ...Object.keys(CHIPS)];
  const pairs = names.map((name) => [name, place[name]?.trim()]);
  return Object.fromEntries(pairs.filter(([, value]) => value));
}

/** On the minute, so that the links which have it do not change with each refresh. */
export function hoursAgo(hours) {
  return new Date((Math.floor(Date.now() / MINUTE_MS) - hours * 60) * MINUTE_MS).toISOString();
}

export function forApi({ status, hours, workflow, of, key, label, state, ...same }) {
  return {
    ...same,
    ...(status === "held" ? { held: true } : { status: status && [status] }),
    ...STATES[state]?.[1],
    activeSince: hours && hoursAgo(hours),
    workflow: of,
    workflowPart: workflow,
    key: key?.replace(/^key /, ""), // as a run's heading has it
    label: label && [label],
  };
}

export function statusLinks(filters) {
  // These belong to the status that they came with, and would hide the runs of any other.
  const kept = { ...filters, cause: null, state: null, heldFor: null, endedSince: null };
  const link = (status) =>
    html(
      "a",
      { href: linkTo({ ...kept, status }), "aria-current": status === filters.status && "true" },
      status ?? "all",
    );
  return html("nav.segments", { "aria-label": "Status" }, link(undefined), STATUSES.map(link));
}

export function filterForm(filters) {
  function onsubmit(event) {
    event.preventDefault();
    goTo(filtersIn({ ...filters, ...Object.fromEntries(new FormData(event.target)) }));
  }

  const fields = Object.entries(FIELDS).map(([name, [label, placeholder]]) => {
    const pattern = name === "label" && ".*=.*";
    return html(
      "label",
      label,
      html("input", { name, placeholder, pattern, value: filters[name] }),
    );
  });
  const periods = [["", "Any time"], ...Object.entries(PERIODS)].map(([value, text]) =>
    html("option", { value, selected: value === filters.hours }, text),
  );
  const form = html(
    "form.filters",
    { onsubmit },
    fields,
    html("label", "Active", html("select", { name: "hours" }, periods)),
    html("button.primary", "Filter"),
  );
  // On a phone the form would fill the screen.
  const isUsed = ["hours", ...Object.keys(FIELDS)].some((name) => filters[name]);
  const open = isUsed || matchMedia("(min-width: 50rem)").matches;
  return html("details.filtering", { open }, html("summary", "Filters"), form);
}

export function filterChips(filters) {
  const chips = Object.entries(CHIPS)
    .filter(([name]) => filters[name])
    .map(([name, words]) =>
      html(
        "a.chip",
        { href: linkTo({ ...filters, [name]: null }), title: "Remove this filter" },
        words(filters[name]),
        " ×",
      ),
    );
  const isFiltered = Object.keys(filters).some((name) => name !== "status");
  return isFiltered && html("div.chips", chips, html("a", { href: linkTo({}) }, "Clear"));
}
