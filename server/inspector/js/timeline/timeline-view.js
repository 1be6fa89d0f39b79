// A run along the time. Its place is {page: "timeline", run, since, until}: with no `until`, the
// window reaches to the run's end, and follows it.

import { get, runPath } from "inspector/api.js";
import { fill, html } from "inspector/dom.js";
import { counted, duration } from "inspector/format.js";
import { loader, problem } from "inspector/loading.js";
import { rewrite } from "inspector/place.js";
import { runPage } from "inspector/run/run-page.js";
import { foldsInWords, grid, placed, ticksOf, timeAt } from "inspector/timeline/axis.js";
import { lane } from "inspector/timeline/lanes.js";
import { button, empty } from "inspector/widgets.js";

const POLL_MS = { new: 1000, running: 1000, waiting: 10_000 };
// A long run is asked for less often, so that following it takes little of the server's time.
const REST_FACTOR = 4;
const MIN_DRAG_PX = 6;
const KEY = { work: "At work", wait: "Waiting", call: "Call" };

export function timelineView(place, page) {
  return runPage(place, page, (outline) => timeline(outline.run, place, page.signal));
}

function timeline(first, place, signal) {
  let run = first;
  let wanted = { since: place.since, until: place.until };
  let shown, drawnPx, drag;
  const earlier = [];

  const note = html("p.hint");
  const back = html("div.backdrop");
  const selection = html("div.selection", { hidden: true });
  const lanes = html("ol");
  const rest = html("div");
  const chart = html("div.chart", { onpointerdown }, back, lanes, html("div.backdrop", selection));
  const controls = {
    left: button("Earlier", "‹", () => pan(-1)),
    right: button("Later", "›", () => pan(1)),
    out: button("Zoom out", "−", zoomOut),
    in: button("Zoom in", "+", () => zoomTo(0.25, 0.75)),
    whole: html("button", { onclick: () => look({}) }, "Whole run"),
  };
  const key = Object.entries(KEY).map(([kind, text]) => html("li", html(`i.span.${kind}`), text));
  const element = html(
    "section.timeline.card",
    { "aria-label": "Timeline", "aria-busy": "true" },
    html("header", note, html("ul.key", key), html("div.buttons", Object.values(controls))),
    chart,
    rest,
  );

  async function load() {
    const asked = performance.now();
    shown = await get(runPath(run.id, "/timeline"), wanted);
    if (!drag) draw(); // a bar that is replaced under the pointer would lose its click
    const pause = POLL_MS[run.status];
    return pause && Math.max(pause, REST_FACTOR * (performance.now() - asked));
  }

  function draw() {
    const { since, until, length, laneCount, startedAt } = shown;
    const widthPx = (drawnPx = back.clientWidth);
    const isWhole = since === 0 && until >= length;
    const whole = run.stoppedAt ? `It took ${duration(length)}.` : `${duration(length)} so far.`;
    const extent = isWhole ? whole : `${duration(until - since)} of ${duration(length)}.`;
    const focused = lanes.contains(document.activeElement) && document.activeElement.href;
    fill(note, html("b", extent), " ", foldsInWords(shown));
    fill(back, grid(shown, ticksOf(shown, widthPx), widthPx));
    fill(
      lanes,
      shown.lanes.map((each) => lane(each, { run: run.id, startedAt, widthPx })),
    );
    if (focused) [...lanes.querySelectorAll("a")].find((a) => a.href === focused)?.focus();
    const more = laneCount - shown.lanes.length;
    fill(
      rest,
      !laneCount && empty("No step was open at this time."),
      more > 0 && empty(`Zoom in to see ${counted(more, "more node")}.`),
    );
    controls.left.disabled = since === 0;
    controls.right.disabled = until >= length;
    controls.out.disabled = controls.whole.disabled = isWhole;
    controls.in.disabled = until - since < 2;
    element.removeAttribute("aria-busy");
  }

  function look(window) {
    if (window.since === undefined) earlier.length = 0;
    wanted = window;
    rewrite({ page: "timeline", run: run.id, ...wanted });
    reload();
  }

  function between(since, until) {
    const start = Math.max(0, Math.round(since));
    const end = until >= shown.length ? undefined : Math.max(Math.round(until), start + 1);
    return { since: Math.min(start, Math.max(shown.length - 1, 0)), until: end };
  }

  function zoomTo(left, right) {
    if (!shown) return;
    earlier.push(wanted);
    look(between(timeAt(shown.axis, left), timeAt(shown.axis, right)));
  }

  /** Twice the time would take many clicks to get back across a folded week. */
  function zoomOut() {
    const half = (shown.until - shown.since) / 2;
    look(earlier.pop() ?? between(shown.since - half, shown.until + half));
  }

  function pan(direction) {
    const { since, until, length } = shown;
    const shift = Math.max(-since, Math.min((direction * (until - since)) / 2, length - until));
    look(between(since + shift, until + shift));
  }

  function onpointerdown(down) {
    if (down.button || drag) return;
    const { left, width } = back.getBoundingClientRect();
    const placeOf = ({ clientX }) => Math.max(0, Math.min((clientX - left) / width, 1));
    const range = (event) => [placeOf(down), placeOf(event)].sort((a, b) => a - b);
    const hasMoved = (event) => Math.abs(placeOf(event) - placeOf(down)) * width >= MIN_DRAG_PX;
    drag = new AbortController();
    const listen = (type, listener) => addEventListener(type, listener, { signal: drag.signal });

    function end() {
      drag.abort();
      drag = null;
      selection.hidden = true;
    }

    listen("pointermove", (event) => {
      placed(selection, ...range(event)).hidden = !hasMoved(event);
      if (hasMoved(event)) chart.setPointerCapture(down.pointerId); // so that no bar is clicked
    });
    listen("pointercancel", end);
    listen("pointerup", (event) => {
      end();
      if (hasMoved(event)) zoomTo(...range(event));
    });
  }

  const reload = loader(signal, load, (error) => {
    fill(rest, problem(error));
    element.removeAttribute("aria-busy");
  });
  const resizing = new ResizeObserver(() => shown && back.clientWidth !== drawnPx && draw());
  resizing.observe(back);
  signal.addEventListener("abort", () => resizing.disconnect());
  reload();

  function show(outline) {
    const isPolling = run.status === "running" && outline.run.status === "running";
    run = outline.run;
    if (!isPolling) reload();
  }

  return { element, show };
}
