// The time axis. A place on it is a share from 0 to 1, and a time is in ms after the run's start.

import { html } from "inspector/dom.js";
import { duration, number, time } from "inspector/format.js";

const LABEL_PX = 104;
const FOLD_LABEL_PX = 40;
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
const ROUND_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 20, 60, 120, 300, 600, 1200].map((seconds) => seconds * 1000),
  ...[1, 2, 6, 12, 24, 48, 168, 720, 2160, 8760].map((hours) => hours * 3_600_000),
];

/** The page's policy allows no `style` attribute, but it does allow this. */
export function placed(element, left, right = left) {
  element.style.setProperty("--left", left);
  element.style.setProperty("--width", right - left);
  return element;
}

export function timeAt(axis, place) {
  const stretch = axis.find((each) => place <= each.right) ?? axis.at(-1);
  const share = (place - stretch.left) / (stretch.right - stretch.left);
  return Math.round(stretch.since + share * (stretch.until - stretch.since));
}

/** Each stretch begins with its time, and with its day if that is new. Further ticks count from there. */
export function ticksOf({ axis, startedAt }, widthPx) {
  const ticks = [];
  let day = new Date(startedAt).toDateString();
  const room = LABEL_PX / widthPx;
  for (const { since, until, left, right } of axis.filter((each) => !each.isFolded)) {
    const perMs = (right - left) / (until - since);
    const stride = ROUND_MS.find((ms) => ms * perMs >= room) ?? Math.ceil(room / perMs);
    const start = new Date(startedAt).getTime() + since;
    const isFree = left - (ticks.at(-1)?.left ?? -1) >= room && left + room * 0.9 <= 1;
    if (!isFree) continue;
    const isNewDay = day !== (day = new Date(start).toDateString());
    ticks.push({ left, text: isNewDay ? dayAndTime.format(start) : time(start) });
    for (let ms = stride; left + ms * perMs + room / 2 <= right; ms += stride) {
      ticks.push({ left: left + ms * perMs, text: `+${duration(ms)}` });
    }
  }
  return ticks;
}

/** The lines and bands behind the lanes. */
export function grid({ axis }, ticks, widthPx) {
  const fold = ({ since, until, left, right }) => {
    const hasRoom = (right - left) * widthPx >= FOLD_LABEL_PX;
    return placed(html("div.fold", hasRoom && duration(until - since)), left, right);
  };
  return [
    axis.filter((each) => each.isFolded).map(fold),
    ticks.map(({ left, text }) => placed(html("div.tick", text), left)),
  ];
}

export function foldsInWords({ axis }) {
  const folds = axis.filter((each) => each.isFolded);
  const total = duration(folds.reduce((sum, each) => sum + each.until - each.since, 0));
  const places = folds.length > 1 ? `, in ${number(folds.length)} places` : "";
  return folds.length > 0 && `Idle time of ${total} is folded${places}, and is not to scale.`;
}
