import { fill, html } from "inspector/dom.js";
import { number } from "inspector/format.js";
import { problem } from "inspector/loading.js";

export const PAGE = 25;

export function statusPill(run) {
  const status = run.held ? "held" : run.mendedBy ? "mended" : run.status;
  return html("span.pill", { "data-status": status }, status);
}

export function empty(text) {
  return html("p.empty", text);
}

export function button(label, symbol, onclick, disabled = false) {
  return html("button", { title: label, "aria-label": label, onclick, disabled }, symbol);
}

/** One line of short facts. Those that are absent or false are left out. */
export function factList(facts) {
  const items = facts.filter(Boolean).map((fact) => html("li", fact));
  return html("ul.facts", items);
}

export function titledCard(title, content) {
  return html("section.card", { "aria-label": title }, html("header", html("h2", title)), content);
}

/** `pageAt(offset)` gives the elements of one page. The one from `first` is there when this returns. */
export async function paged(total, pageAt, first = 0) {
  const box = html("div");
  let wanted;

  async function turnTo(offset) {
    wanted = offset;
    const page = await pageAt(offset).catch(problem);
    if (wanted === offset) fill(box, total > PAGE && pager(offset, total, turnTo), page);
  }

  await turnTo(total > PAGE && first < total ? first : 0);
  return box;
}

function pager(offset, total, turnTo) {
  const end = Math.min(offset + PAGE, total);
  const start = html("input", {
    type: "number",
    min: 0,
    max: total - 1,
    value: offset,
    required: true,
    "aria-label": "First on the page",
    onchange: () => start.reportValidity() && turnTo(start.valueAsNumber),
  });
  return html(
    "div.pager",
    button("Previous page", "‹", () => turnTo(Math.max(offset - PAGE, 0)), offset === 0),
    start,
    html("span", `to ${number(end - 1)}, of ${number(total)}`),
    button("Next page", "›", () => turnTo(end), end === total),
  );
}

/** What it holds is made when it is first opened. */
export function disclosure(summary, content) {
  const details = html("details", html("summary", summary));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}
