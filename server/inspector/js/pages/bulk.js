// Actions on all the runs that match. The server chooses them, and is then sent just those ids.

import { may, post, typedJson } from "inspector/api.js";
import { confirmed, shown } from "inspector/dialog.js";
import { fill, html } from "inspector/dom.js";
import { counted, number } from "inspector/format.js";
import { problem } from "inspector/loading.js";
import { forApi } from "inspector/pages/filters.js";
import { parts } from "inspector/pages/live.js";
import { linkTo } from "inspector/place.js";
import { choice } from "inspector/repair/fields.js";

const RUNS_PER_REQUEST = 1000;
const RUNS_LISTED = 100;
const TAKE_DEPLOYED = "Take the version that is deployed now, and not the run's own";

/** `statuses` are those of the lists that offer it, with `undefined` for the list of all. */
const ACTIONS = {
  retry: {
    verb: "Retry",
    past: "Retried",
    statuses: [undefined, "error", "canceled"],
    effect: "Each goes on as a new run from the step at which it stopped. Its calls are real.",
    fields: () => choice({ type: "checkbox", name: "deployed" }, TAKE_DEPLOYED),
    body: ({ deployed }) => ({ deployed: Boolean(deployed) }),
  },
  resume: {
    verb: "Resume",
    past: "Resumed",
    statuses: [undefined, "waiting"],
    effect: "Each run's wait ends with this data, as if its resume link had been called.",
    fields: () =>
      html("textarea", { name: "data", rows: 5, required: true, "aria-label": "Data" }, "{}"),
    body: ({ data }) => ({ data: typedJson(data) }),
  },
  release: {
    verb: "Release",
    past: "Released",
    statuses: ["held"],
    effect: "Each goes on from where it is held. A call that may have arrived is sent again.",
  },
  cancel: {
    verb: "Cancel",
    past: "Canceled",
    statuses: [undefined, "new", "running", "waiting", "held"],
    effect: "Each is stopped for good, with its sub-workflows.",
    isDestructive: true,
  },
  erase: {
    verb: "Erase",
    past: "Erased",
    statuses: [undefined, "success", "error", "canceled"],
    effect: "Their data is removed from the disk, and their decisions stay. It cannot be undone.",
    isDestructive: true,
    role: "admin",
    // Each request reads the whole database.
    runsPerRequest: Infinity,
  },
};

export function bulkButtons(filters, page) {
  const isFiltered = Object.keys(filters).length > 0;
  const offered = Object.keys(ACTIONS).filter(
    (name) => isFiltered && ACTIONS[name].statuses.includes(filters.status),
  );
  return html(
    "div.buttons",
    offered.map((name) => bulkButton(name, filters, page)),
  );
}

/** It is false if the token's role does not allow the action. */
export function bulkButton(name, filters, { signal, onDone }) {
  const action = ACTIONS[name];
  const label = `${action.verb} all`;

  async function onclick() {
    button.disabled = true;
    try {
      const onProgress = (count) => fill(button, `Counting… ${number(count)}`);
      const selection = await select(name, forApi(filters), signal, onProgress);
      fill(button, label);
      await carryOut(name, selection, signal, onDone);
    } catch (error) {
      if (!signal.aborted) shown({ title: label, content: problem(error) });
    }
    fill(button, label).disabled = false;
  }

  const button = html("button", { onclick }, label);
  return may(action.role ?? "operate") && button;
}

async function select(action, query, signal, onProgress) {
  const [found, leftOut] = [[], {}];
  let count = 0;
  const ask = (before) => post("/selections", { ...query, action, before });
  for await (const part of parts(signal, ask)) {
    found.push(part.runs);
    for (const [why, runs] of Object.entries(part.leftOut)) {
      leftOut[why] = (leftOut[why] ?? 0) + runs;
    }
    onProgress((count += part.runs.length));
  }
  signal.throwIfAborted();
  return { runs: found.flat().reverse(), leftOut };
}

async function carryOut(name, { runs, leftOut }, signal, onDone) {
  const action = ACTIONS[name];
  const reasons = Object.entries(leftOut).map(([why, count]) => `${number(count)} ${why}`);
  const left = reasons.length > 0 && html("p.note", `Left out: ${reasons.join(", ")}.`);
  if (!runs.length) return shown({ title: `There is no run to ${name}`, content: left });

  const progress = html("div.progress");
  const verb = `${action.verb} ${counted(runs.length, "run")}`;
  const result = await confirmed({
    title: `${verb}?`,
    content: [html("p", action.effect), left, action.fields?.(), progress],
    verb,
    isDestructive: action.isDestructive,
    act: (fields) => send(name, runs, action.body?.(fields), progress, signal),
  });
  if (!result) return;
  onDone();
  shown({ title: `${action.past} ${counted(result.done, "run")}`, content: outcome(name, result) });
}

/** A request that fails is not sent again, since it may have been carried out in part. */
async function send(name, runs, body, progress, signal) {
  const { runsPerRequest = RUNS_PER_REQUEST } = ACTIONS[name];
  const result = { done: 0, refused: [], copies: [], pending: runs, unknown: 0, error: null };
  const bar = html("progress", { max: runs.length, "aria-label": "Progress" });
  const stop = html("button", { type: "button", onclick: () => (stop.disabled = true) }, "Stop");
  fill(progress, bar, runsPerRequest < Infinity && stop);

  while (result.pending.length && !stop.disabled && !signal.aborted && !result.error) {
    const sent = result.pending.slice(0, runsPerRequest);
    result.pending = result.pending.slice(runsPerRequest);
    try {
      const reply = await post(`/batches/${name}`, { ...body, runs: sent });
      result.done += reply.done.length;
      result.refused = result.refused.concat(reply.refused);
      result.copies = result.copies.concat(reply.copies ?? []);
      result.pending = reply.remaining.concat(result.pending);
    } catch (error) {
      Object.assign(result, { error, unknown: sent.length });
    }
    bar.value = runs.length - result.pending.length;
  }
  return result;
}

function outcome(name, { done, refused, copies, pending, unknown, error }) {
  // A reason names its run, which is shown beside it here.
  const reasons = Map.groupBy(refused, (each) =>
    each.error.replaceAll(`run ${each.id}`, "the run"),
  );
  return [
    name === "retry" && done > 0 && html("p", "Workers take the retries up as they have room."),
    error && [
      problem(error),
      html("p", `It is not known what came of ${counted(unknown, "run")}.`),
    ],
    pending.length > 0 && html("p", `Stopped, with ${counted(pending.length, "run")} left alone.`),
    [...reasons].map(([why, runs]) => runsWith(`${number(runs.length)} refused: ${why}`, runs)),
    copies.length > 0 &&
      runsWith(`${counted(copies.length, "related run")} may still hold a copy`, copies),
  ];
}

function runsWith(summary, runs) {
  const links = runs
    .slice(0, RUNS_LISTED)
    .map(({ id }) => html("a.id", { href: linkTo({ run: id }), target: "_blank" }, id));
  const more = runs.length > RUNS_LISTED && `and ${number(runs.length - RUNS_LISTED)} more`;
  return html("details", html("summary", summary), html("p.ids", links, more));
}
