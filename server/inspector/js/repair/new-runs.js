// Retries and forks. Each leads to the run that it starts.

import { post, runPath } from "inspector/api.js";
import { confirmed } from "inspector/dialog.js";
import { html } from "inspector/dom.js";
import { number } from "inspector/format.js";
import { linkTo } from "inspector/place.js";
import { versionChoice } from "inspector/repair/fields.js";

const NOT_DEPLOYED = "Your change holds for the new run only. Nothing is deployed.";

/** `fix` is a changed version, as the API takes it. Without one, the dialog asks for a version. */
export function retry(run, fix) {
  const where = run.node ? ["at ", html("b", run.node), ", "] : "";
  return start(run, "retry", fix, {
    title: fix ? "Retry with this change?" : "Retry this run?",
    verb: "Retry",
    words: [
      html("p", "A new run goes on ", where, "where this one stopped."),
      html("p", "Earlier steps are kept, and so are the calls that succeeded. The rest is sent."),
    ],
  });
}

export function fork(run, step, fix) {
  return start(run, "fork", fix, {
    title: `Fork from step ${number(step)}?`,
    verb: "Fork",
    body: { step },
    words: [
      html("p", `A new run begins with the state that this one had after step ${number(step)}.`),
      html("p", html("b", "Everything after that step really runs, and sends its calls.")),
      !run.stoppedAt && html("p", "This run goes on too, so both may do the same thing."),
    ],
  });
}

async function start(run, deed, fix, { title, verb, words, body }) {
  const started = await confirmed({
    title,
    verb,
    content: [words, fix ? html("p", NOT_DEPLOYED) : versionChoice(run)],
    act: ({ deployed }) =>
      post(runPath(run.id, `/${deed}`), { deployed: Boolean(deployed), ...body, ...fix }),
  });
  if (started) location.hash = linkTo({ run: started.id });
}
