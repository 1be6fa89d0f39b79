// The tabs of the node panel. Each takes the node's run, and `asking`, which is
// {get, link, move, node, step, at}. `at` is the place of an item or a call to lead to.

import { html } from "inspector/dom.js";
import { counted, number } from "inspector/format.js";
import { later } from "inspector/loading.js";
import { calls, failedCalls } from "inspector/run/calls.js";
import { items, value } from "inspector/run/data.js";
import { excerpt, payload } from "inspector/run/excerpts.js";
import { disclosure, empty } from "inspector/widgets.js";

const total = (run, ports) => (run.isPython ? 0 : ports.reduce((sum, port) => sum + port.count, 0));

export const TABS = {
  output: { title: "Output", count: (run) => total(run, run.outputs), content: output },
  input: { title: "Input", count: (run) => total(run, run.inputs), content: input },
  calls: { title: "Calls", count: (run) => run.callCount, content: calls },
  console: { title: "Console", count: (run) => run.consoleCount, content: printed },
  parameters: { title: "Parameters", content: async (run) => excerpt(run.parameters) },
  why: { title: "Why?", content: (run, asking) => explanation(asking, { step: asking.step }) },
};

async function output(run, asking) {
  if (run.isSubNode) return use(run, asking);
  const failures = run.errors.map((error) => failure(error, run, asking));
  const summary = run.summary && html("p.summary", run.summary);
  if (summary && !run.outputs.some((port) => port.count)) return [summary, failures];
  if (!run.outputs.length) {
    const state = run.step === null ? "It has not run by this step. " : "It has given nothing. ";
    return [failures, !failures.length && html("p.empty", state, tabLead(asking, "Why?", "why"))];
  }
  if (run.isPython && run.outputs.length === 1 && run.outputs[0].count === 1) {
    return [summary, failures, await value(asking.get, run.outputs[0])];
  }
  const outputs = run.outputs.map(async (port, index) => {
    const trace = (item) =>
      later(() => explanation(asking, { step: run.step, item, output: index }));
    const title =
      port.name && html("h3", port.name, html("span.count", counted(port.count, "item")));
    return [title, await items(asking.get, port, { trace })];
  });
  const leads = !failures.length && failedCalls(run, asking);
  return [summary, failures, leads, await Promise.all(outputs)];
}

function tabLead({ move, node }, label, tab, at) {
  return html("button", { onclick: () => move({ node, tab, at }) }, label);
}

/** A sub-node gives no items. What it has done is in its calls. */
function use(run, asking) {
  if (!run.usedBy) {
    return html("p.empty", "It has not been used by this step. ", tabLead(asking, "Why?", "why"));
  }
  const did = run.isUseKnown ? "used it" : "may have used it";
  const root = html("a", { href: asking.link({ node: run.usedBy }) }, run.usedBy);
  const summary = html("p.summary", root, ` ${did} at step ${number(run.step)}.`);
  if (!run.callCount) return [summary, empty("A sub-node gives no items of its own.")];
  return calls(run, asking).then((made) => [summary, made]);
}

function failure(error, run, asking) {
  const { attempt, message, description, payload: digest, item, call } = error;
  const [fed] = run.inputs;
  const isToBlame = item !== null && fed?.count > 1 && item < fed.count;
  const isRetried = run.errors.length > 1 || run.outputs.length > 0 || run.tookMs === null;
  return html(
    "div.problem",
    html("strong", isRetried && `Try ${attempt}: `, message),
    description && html(run.isPython ? "pre" : "p", description),
    isToBlame && [
      html(
        "p.leads",
        `It failed on item ${item} of ${number(fed.count)}, counting from 0.`,
        tabLead(asking, "Show the item", "input", item),
        call !== null && tabLead(asking, "Show its call", "calls", call),
      ),
      error === run.errors.at(-1) && later(() => value(asking.get, fed, item)),
    ],
    disclosure("Details", () => payload(asking.get, digest, "error")),
  );
}

async function input(run, { get, at }) {
  if (run.isSubNode) return empty("A sub-node works on the items of the node that uses it.");
  if (!run.inputs.length) return empty("Nothing has fed it by this step.");
  if (run.isPython && run.inputs[0].count === 1) return value(get, run.inputs[0]);
  const inputs = run.inputs.map(async (port, index) => {
    const title = `Input ${index + 1}${port.name && `, from ${port.name}`}`;
    const count = html("span.count", counted(port.count, "item"));
    return [html("h3", title, count), await items(get, port, index ? {} : { at })];
  });
  return Promise.all(inputs);
}

async function printed({ console: lines, consoleCount }) {
  if (!consoleCount) return empty("It has printed nothing.");
  const more = consoleCount - lines.length;
  return [html("pre", lines.join("\n")), more > 0 && empty(`and ${number(more)} more lines`)];
}

async function explanation({ get, link, node }, question) {
  function sentence({ text, node: subject, step, traceback }) {
    const href = link({ node: subject ?? node, step: step ?? question.step });
    const label = [subject !== node && subject, step !== null && `step ${number(step)}`]
      .filter(Boolean)
      .join(", ");
    const chip = label && html("a.chip", { href }, label);
    return html("li", html("p", text), traceback && html("pre", traceback), chip);
  }

  const { sentences } = await get("/why", { node, ...question });
  return html("ol.why", sentences.map(sentence));
}
