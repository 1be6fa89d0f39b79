import { html, printable } from "inspector/dom.js";
import { counted, date, duration, number } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { placed } from "inspector/timeline/axis.js";

const LETTER_PX = 8;
const DOINGS = { work: "at work", wait: "waiting", call: "a call" };

export function lane({ node, stepCount, callCount, steps, calls }, { run, startedAt, widthPx }) {
  function bar({ kind, step, count, since, until, left, right, hasFailed, isOpen, offset }) {
    const took = duration(until - since) + (isOpen ? " so far" : "");
    const many = kind === "call" ? counted(count, "call") : counted(count, "period");
    const what = count > 1 ? many : node === null ? "held" : DOINGS[kind];
    const failure = hasFailed ? (count > 1 ? ", with a failure" : ", failed") : "";
    const label = printable(`${node ?? "The run"}, step ${number(step)}: ${what}, ${took}${failure}`);
    const hasRoom = (right - left) * widthPx >= took.length * LETTER_PX;
    const link = html(
      `a.span.${kind}`,
      {
        href: linkTo({ run, step, node, ...(kind === "call" && { tab: "calls", at: offset }) }),
        title: `${label}\nFrom ${date(new Date(startedAt).getTime() + since)}`,
        "aria-label": label,
        "data-state": hasFailed ? "failed" : node === null ? "parked" : null,
        draggable: "false",
      },
      kind !== "call" && count === 1 && hasRoom && took,
    );
    link.classList.toggle("open", isOpen);
    return placed(link, left, right);
  }

  const track = (selector) => (bars) => html(selector, bars.map(bar));
  const counts = [
    stepCount > 1 && counted(stepCount, "step"),
    callCount > 0 && counted(callCount, "call"),
  ].filter(Boolean);
  return html(
    "li.lane",
    html("div.name", html("b", node ?? "The run is held"), html("span.count", counts.join(" · "))),
    html("div.plot", steps.map(track("div.spans")), calls.map(track("div.spans.calls"))),
  );
}
