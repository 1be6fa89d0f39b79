// A node's calls, with their requests and replies.

import { html } from "inspector/dom.js";
import { counted, duration, number } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { payload } from "inspector/run/excerpts.js";
import { PAGE, disclosure, empty, paged } from "inspector/widgets.js";

const RESULTS = { succeeded: "success", failed: "error", "no reply": "error" };

export async function calls(run, asking) {
  const { get, node, step, at } = asking;
  if (!run.callCount) {
    return empty(run.isUseKnown ? "It has made no call." : "The log names no call as its own.");
  }

  async function pageAt(offset) {
    const page = offset ? await get("/node", { node, step, offset, limit: PAGE }) : run;
    return html(
      "ol",
      page.calls.map((each, n) => call(each, run, get, offset + n === at)),
    );
  }

  return [failedCalls(run, asking), await paged(run.callCount, pageAt, at)];
}

/** They may be far down the list, and need not have failed the node. */
export function failedCalls({ failedCalls: failed, failedCallCount, callCount }, { move, node }) {
  if (!failedCallCount || callCount === 1) return null;
  const lead = ({ offset, item }) =>
    html("button.chip", { onclick: () => move({ node, tab: "calls", at: offset }) }, `item ${item}`);
  const more = failedCallCount - failed.length;
  return html(
    "p.leads",
    `${number(failedCallCount)} of ${counted(callCount, "call")} failed:`,
    failed.map(lead),
    more > 0 && `and ${number(more)} more`,
  );
}

function call(made, { node, isPython }, get, isMarked) {
  const facts = [
    made.subNode !== node && made.subNode,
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
      payload(get, made.request, "request"),
      html("h3", made.result === "no reply" ? "Error" : "Reply"),
      made.reply ? payload(get, made.reply, "reply") : empty("None is recorded."),
    );
  const details = disclosure(summary, exchange);
  details.open = isMarked;
  const child =
    made.child && html("a.chip", { href: linkTo({ run: made.child }) }, `Open run ${made.child}`);
  const said = made.said.map(({ speaker, text }) => [html("dt", speaker), html("dd", text)]);
  const conversation = said.length > 0 && html("dl.said", said);
  return html(isMarked ? "li.call.marked" : "li.call", details, conversation, child);
}
