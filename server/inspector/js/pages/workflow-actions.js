// The buttons that change a workflow. Each is false if the token's role does not allow it.

import { may, post } from "inspector/api.js";
import { confirmed, shown } from "inspector/dialog.js";
import { html } from "inspector/dom.js";
import { problem } from "inspector/loading.js";

export function workflowPath(id, rest) {
  return `/workflows/${encodeURIComponent(id)}${rest}`;
}

export function pauseButton({ id, name, status }, onDone) {
  const [verb, effect] =
    status === "paused"
      ? ["Unpause", "Its held runs go on, as workers have room."]
      : ["Pause", "Each of its runs is held before its next node. New ones are accepted and held."];

  async function onclick() {
    const act = () => post(workflowPath(id, `/${verb.toLowerCase()}`));
    if (await confirmed({ title: `${verb} ${name}?`, content: html("p", effect), verb, act })) {
      onDone();
    }
  }

  return may("operate") && html("button", { onclick }, verb);
}

/** Without a version, it goes to the one that the deployed version replaced. */
export function rollBackButton({ id, name }, onDone, version) {
  const path = workflowPath(id, "/rollback");

  async function onclick() {
    let plan;
    try {
      plan = await post(path, { version, dryRun: true });
    } catch (error) {
      return shown({ title: `${name} cannot be rolled back`, content: problem(error) });
    }
    const done = await confirmed({
      title: `Roll back ${name} to version ${plan.version}?`,
      content: [
        html(
          "p",
          `It takes the place of version ${plan.replaced} for new runs. What would change:`,
        ),
        changeList(plan.changes) || html("p.note", "Nothing."),
        plan.needs.map((need) => html("p.remark", { "data-status": "held" }, need)),
      ],
      verb: "Roll back",
      // The version that was shown, even if someone has deployed another meanwhile.
      act: () => post(path, { version: plan.version }),
    });
    if (done) onDone();
  }

  const label = version ? `Roll back to ${version}` : "Roll back";
  return may("admin") && html("button", { onclick }, label);
}

export function changeList(changes) {
  return (
    changes.length > 0 &&
    html(
      "ul.changes",
      changes.map((change) => html("li", change)),
    )
  );
}
