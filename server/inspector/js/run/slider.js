import { fill, html } from "inspector/dom.js";
import { number } from "inspector/format.js";
import { button } from "inspector/widgets.js";

const STRIDES = { ArrowLeft: -1, ArrowRight: 1 };
const SHIFT_FACTOR = 10;

export function slider({ move, link, signal }) {
  let step = 0;
  let last = 0;
  let marked;

  const goTo = (wanted) => move({ step: Math.max(0, Math.min(wanted, last)) });
  const follow = () => move({ step: undefined });

  const range = html("input", {
    type: "range",
    min: 0,
    "aria-label": "Step",
    oninput: () => goTo(range.valueAsNumber),
  });
  const field = html("input", {
    type: "number",
    min: 0,
    "aria-label": "Step number",
    onchange: () => goTo(Math.round(field.valueAsNumber) || 0),
  });
  const total = html("span");
  const marks = html("div.marks");
  const back = button("Previous step (←)", "‹", () => goTo(step - 1));
  const forward = button("Next step (→)", "›", () => goTo(step + 1));
  const end = html("button.follow", {
    onclick: follow,
    title: "Go to the end, and stay there (End)",
  });
  const permalink = html("a", { title: "A link to this step" }, "Step");

  function onKey(event) {
    const isTyping =
      event.target !== range && event.target.closest("input, select, textarea, dialog");
    if (isTyping || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in STRIDES) goTo(step + STRIDES[event.key] * (event.shiftKey ? SHIFT_FACTOR : 1));
    else if (event.key === "Home") goTo(0);
    else if (event.key === "End") follow();
    else return;
    event.preventDefault();
  }

  /** An undefined `chosen` is the end. */
  function show(chosen, { run, failedSteps }) {
    last = run.steps;
    step = chosen ?? last;
    range.max = field.max = last;
    range.value = step;
    if (chosen !== undefined || document.activeElement !== field) field.value = step;
    range.style.setProperty("--done", last ? step / last : 0);
    field.style.setProperty("--digits", String(last).length);
    back.disabled = step === 0;
    forward.disabled = step === last;
    permalink.href = link({ step });
    fill(total, `of ${number(last)}`);
    fill(end, run.stoppedAt ? "End" : "Live").setAttribute("aria-pressed", chosen === undefined);
    if (marked !== failedSteps) fill(marks, (marked = failedSteps).map(mark));
  }

  function mark(failed) {
    const element = button(`Step ${failed} failed`, null, () => goTo(failed));
    element.style.setProperty("--done", failed / last);
    element.tabIndex = -1;
    return element;
  }

  document.addEventListener("keydown", onKey, { signal });
  const element = html(
    "div.slider",
    back,
    forward,
    html("div.track", marks, range),
    html("div.position", permalink, field, total),
    end,
  );
  return { element, show };
}
