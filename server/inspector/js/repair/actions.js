// The buttons of a run's page. Each is there only if it applies, and the token's role allows it.

import { may } from "inspector/api.js";
import { html } from "inspector/dom.js";
import { cancel, erase } from "inspector/repair/endings.js";
import { fork, retry } from "inspector/repair/new-runs.js";
import { release } from "inspector/repair/release.js";
import { resume, showLinks } from "inspector/repair/waits.js";

/**
 * `outline()` gives the run as it stands, and `step()` the step on the slider, if the page has one.
 * `refresh` is called after each deed.
 */
export function runActions(outline, { step, refresh }) {
  if (!may("operate")) return null;
  const { run, options } = outline();
  const action = (selector, name, act) =>
    html(`button${selector}`, { onclick: () => act(outline()).then(refresh) }, name);
  const forkAtSlider = (now) => fork(now.run, step() ?? now.run.steps);

  return html(
    "div.actions",
    { role: "group", "aria-label": "Actions" },
    options.canRetry && action(".primary", "Retry", (now) => retry(now.run)),
    options.hold && action(".primary", "Release", release),
    options.waitCount > 0 && !run.held && action(".primary", "Resume", resume),
    options.waits.some((wait) => wait.kind === "callback") && action("", "Copy link", showLinks),
    step && !run.erased && action("", "Fork from step", forkAtSlider),
    !run.stoppedAt && action("", "Cancel", cancel),
    run.stoppedAt && !run.erased && may("admin") && action("", "Erase", erase),
  );
}
