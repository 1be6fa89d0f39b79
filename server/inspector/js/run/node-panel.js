// One node's latest run as of the step.

import { fill, html } from "inspector/dom.js";
import { duration, number, typeName } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";
import { TABS } from "inspector/run/node-tabs.js";
import { PAGE, button } from "inspector/widgets.js";

const HANDLINGS = { pinned: "pinned data", disabled: "disabled", reused: "reused" };

export function nodePanel({ get, link, move, signal }) {
  const head = html("header");
  const tabs = html("div.tabs", { role: "tablist" });
  const body = html("div.body", { role: "tabpanel" });
  const element = html("section.node-panel.card", { "aria-label": "Node" }, head, tabs, body);
  let wanted, contentKey;

  async function load() {
    const { node, step, isChosen, status } = wanted;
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
    // "Why?" reads the whole log, so it is not asked again at each step of a live run.
    const fresh = JSON.stringify(
      tab === "why" ? [node, step, status, run.step === null] : [tab, { ...run, nextStep: null }],
    );
    if (fresh === contentKey) return;
    body.setAttribute("aria-busy", "true");
    const content = await TABS[tab].content(run, { get, link, move, node, step });
    contentKey = fresh;
    fill(body, content).removeAttribute("aria-busy");
  }

  function fail(error) {
    contentKey = null;
    fill(head, heading({ node: wanted.node }, wanted.isChosen));
    fill(body, problem(error)).removeAttribute("aria-busy");
  }

  function heading(run, isChosen) {
    const { node, previousStep, nextStep } = run;
    const facts = [
      run.type && `${typeName(run.type)} ${run.version}`,
      run.step && `run ${number(run.runIndex + 1)}, at step ${number(run.step)}`,
      HANDLINGS[run.handling],
      run.tookMs != null && duration(run.tookMs),
    ];
    return [
      html("h2", node),
      html(
        "div.buttons",
        button("", "Its run before", "‹", () => move({ node, step: previousStep }), !previousStep),
        button("", "Its next run", "›", () => move({ node, step: nextStep }), !nextStep),
        isChosen && button("", "Show the node of each step", "×", () => move({ node: undefined })),
      ),
      html(
        "ul.facts",
        facts.filter(Boolean).map((fact) => html("li", fact)),
      ),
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

  /** `key` changes when the run's state may have. */
  function show(asked) {
    if (JSON.stringify(asked) === JSON.stringify(wanted)) return;
    wanted = asked;
    reload();
  }

  return { element, show };
}
