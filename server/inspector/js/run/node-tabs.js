// The tabs of the node panel. Each takes the node's run, and `asking`: {get, link, move, node, step}.

import { excerpt, items, payload, value } from "inspector/run/data.js";
import { html } from "inspector/dom.js";
import { counted, duration, number } from "inspector/format.js";
import { later } from "inspector/loading.js";
import { linkTo } from "inspector/place.js";
import { PAGE, disclosure, empty, paged } from "inspector/widgets.js";

const RESULTS = { succeeded: "success", failed: "error", "no reply": "error" };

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
  const failures = run.errors.map((error) => failure(error, run, asking.get));
  const summary = run.summary && html("p.summary", run.summary);
  if (summary && !run.outputs.some((port) => port.count)) return [summary, failures];
  if (!run.outputs.length) {
    const why = html(
      "button",
      { onclick: () => asking.move({ node: run.node, tab: "why" }) },
      "Why?",
    );
    const state = run.step === null ? "It has not run by this step. " : "It has given nothing. ";
    return [failures, !failures.length && html("p.empty", state, why)];
  }
  if (run.isPython && run.outputs.length === 1 && run.outputs[0].count === 1) {
    return [summary, failures, await value(asking.get, run.outputs[0])];
  }
  const outputs = run.outputs.map(async (port, index) => {
    const trace = (item) =>
      later(() => explanation(asking, { step: run.step, item, output: index }));
    const title =
      port.name && html("h3", port.name, html("span.count", counted(port.count, "item")));
    return [title, await items(asking.get, port, trace)];
  });
  return [summary, failures, await Promise.all(outputs)];
}

function failure({ attempt, message, description, payload: digest }, run, get) {
  const isRetried = run.errors.length > 1 || run.outputs.length > 0 || run.tookMs === null;
  return html(
    "div.problem",
    html("strong", isRetried && `Try ${attempt}: `, message),
    description && html(run.isPython ? "pre" : "p", description),
    disclosure("Details", () => payload(get, digest)),
  );
}

async function input(run, { get }) {
  if (!run.inputs.length) return empty("Nothing has fed it by this step.");
  if (run.isPython && run.inputs[0].count === 1) return value(get, run.inputs[0]);
  const inputs = run.inputs.map(async (port, index) => {
    const title = `Input ${index + 1}${port.name && `, from ${port.name}`}`;
    const count = html("span.count", counted(port.count, "item"));
    return [html("h3", title, count), await items(get, port)];
  });
  return Promise.all(inputs);
}

async function calls(run, { get, node }) {
  if (!run.callCount) return empty("It has made no call.");
  return paged(run.callCount, async (offset) => {
    const page = offset ? await get("/node", { node, step: run.step, offset, limit: PAGE }) : run;
    return html(
      "ol",
      page.calls.map((each) => call(each, get, run.isPython)),
    );
  });
}

function call(made, get, isPython) {
  const facts = [
    !isPython && `item ${made.item}`,
    made.ordinal > 0 && `call ${made.ordinal + 1}`,
    made.attempt > 1 && `try ${made.attempt}`,
    made.again === "in doubt" && "sent again after an interruption",
    made.tookMs !== null && duration(made.tookMs),
  ];
  const result = isPython && made.result === "no reply" ? "failed" : made.result;
  const summary = [
    html("span.pill", { "data-status": RESULTS[result] ?? "waiting" }, result ?? "sent"),
    html("span.count", facts.filter(Boolean).join(" · ")),
    html("span.id", made.summary || made.kind),
  ];
  const exchange = () =>
    html(
      "div",
      html("h3", "Request"),
      payload(get, made.request),
      html("h3", made.result === "no reply" ? "Error" : "Reply"),
      made.reply ? payload(get, made.reply) : empty("None is recorded."),
    );
  const child =
    made.child && html("a.chip", { href: linkTo({ run: made.child }) }, `Open run ${made.child}`);
  const said = made.said.map(({ speaker, text }) => [html("dt", speaker), html("dd", text)]);
  const conversation = said.length > 0 && html("dl.said", said);
  return html("li.call", disclosure(summary, exchange), conversation, child);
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
