// One node's latest run as of the step.

import { fill, html } from "inspector/dom.js";
import { duration, number, typeName } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";
import { TABS } from "inspector/run/node-tabs.js";
import { PAGE, button, factList } from "inspector/widgets.js";

const HANDLINGS = { pinned: "pinned data", disabled: "disabled", reused: "reused" };
// "Why?" reads the whole log. If that takes longer, it is not done at each step of a running run.
const MAX_REPEATED_MS = 500;

export function nodePanel({ get, link, move, signal }) {
  const head = html("header");
  const tabs = html("div.tabs", { role: "tablist" });
  const body = html("div.body", { role: "tabpanel" });
  const outdated = html(
    "p.outdated",
    { role: "status", hidden: true },
    "The run has gone on since this answer. ",
    html("button", { onclick: askAgain }, "Ask again"),
  );
  const element = html("section.node-panel.card", { "aria-label": "Node" });
  fill(element, head, tabs, outdated, body);
  let wanted;
  /** What the body has: the answer to which `question`, as of which `facts`, and at what cost. */
  let shown = {};

  async function load() {
    const { node, step, at, isChosen, isRunning, isErased, revision } = wanted;
    const tab = Object.hasOwn(TABS, wanted.tab) ? wanted.tab : "output";
    const run = await get("/node", { node, step, limit: PAGE });
    const hadFocus = tabs.contains(document.activeElement);
    fill(head, heading(run, isChosen));
    fill(
      tabs,
      Object.keys(TABS).map((name) => tabButton(name, run, name === tab)),
    );
    if (hadFocus) tabs.querySelector("[aria-selected=true]").focus();

    // What has not changed keeps its page, its scroll position and what is opened in it.
    const question = JSON.stringify(tab === "why" ? [tab, node, step] : [tab, node, run.step, at]);
    const facts = tab === "why" ? revision : JSON.stringify([{ ...run, nextStep: null }, isErased]);
    const isNew = question !== shown.question;
    if (!isNew && facts === shown.facts) return;
    outdated.hidden = isNew || !(tab === "why" && isRunning && shown.tookMs > MAX_REPEATED_MS);
    if (!outdated.hidden) return;

    body.setAttribute("aria-busy", "true");
    const began = performance.now();
    const content = await TABS[tab].content(run, { get, link, move, node, step, at });
    shown = { question, facts, tookMs: performance.now() - began };
    fill(body, content).removeAttribute("aria-busy");
    if (isNew) body.scrollTop = 0;
    if (isNew) body.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
  }

  function askAgain() {
    shown = {};
    reload();
  }

  function fail(error) {
    shown = {};
    outdated.hidden = true;
    fill(head, heading({ node: wanted.node }, wanted.isChosen));
    fill(body, problem(error)).removeAttribute("aria-busy");
  }

  function heading(run, isChosen) {
    const { node, previousStep, nextStep } = run;
    const facts = [
      run.type && `${typeName(run.type)} ${run.version}`,
      run.step && `${run.isSubNode ? "use" : "run"} ${number(run.runIndex + 1)}, at step ${number(run.step)}`,
      HANDLINGS[run.handling],
      run.tookMs != null && duration(run.tookMs),
    ];
    return [
      html("h2", node),
      html(
        "div.buttons",
        button("Its run before", "‹", () => move({ node, step: previousStep }), !previousStep),
        button("Its next run", "›", () => move({ node, step: nextStep }), !nextStep),
        isChosen && button("Show the node of each step", "×", () => move({ node: undefined })),
      ),
      factList(facts),
    ];
  }

  function tabButton(name, run, isSelected) {
    const count = TABS[name].count?.(run);
    const onclick = () => move(name === "why" ? { tab: name, node: run.node } : { tab: name });
    return html(
      "button",
      { role: "tab", "aria-selected": String(isSelected), onclick },
      TABS[name].title,
      count > 0 && html("span.count", number(count)),
    );
  }

  const reload = loader(signal, load, fail);

  /** `revision` changes whenever anything about the run has. */
  function show(asked) {
    if (JSON.stringify(asked) === JSON.stringify(wanted)) return;
    wanted = asked;
    reload();
  }

  return { element, show };
}
