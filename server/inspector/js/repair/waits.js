// Ending a run's waits, or handing out the links that would.

import { get, post, runPath } from "inspector/api.js";
import { confirmed, shown } from "inspector/dialog.js";
import { fill, html } from "inspector/dom.js";
import { number } from "inspector/format.js";
import { later } from "inspector/loading.js";
import { choice, choices, jsonField, jsonIn } from "inspector/repair/fields.js";
import { empty } from "inspector/widgets.js";

const IF_ENDED_NOW = {
  sleep: "The run goes on as if the time had come.",
  rate: "The step asks again whether its rate lets it start.",
  callback: "The run goes on as if the time had run out with no answer.",
  signal: "The run goes on as if the time had run out with no signal.",
  child: "The waits of its sub-workflow end, as if their time had come.",
};
const IF_ANSWERED = {
  callback: "The run goes on as if this data had come to its link.",
  signal: "The wait gives this data to the workflow.",
};

export function resume({ run, options: { waits, waitCount } }) {
  const how = html("div.stack");
  const data = jsonField("data", "Data, as JSON", '{"approved": true}');

  function offer(wait) {
    const hasNamesakes = waits.some((each) => each !== wait && each.node === wait?.node);
    const onchange = ({ target }) => (data.hidden = target.value === "now");
    const now = choice(
      { name: "how", value: "now", checked: !IF_ANSWERED[wait?.kind], onchange },
      hasNamesakes ? `End every wait of ${wait.node} now` : "End it now",
      IF_ENDED_NOW[wait?.kind],
    );
    const answer = choice(
      { name: "how", value: "data", checked: true, onchange },
      wait?.kind === "signal" ? `Send the signal ${wait.name}` : "Answer it with data",
      IF_ANSWERED[wait?.kind],
    );
    data.hidden = !IF_ANSWERED[wait?.kind];
    if (!wait) fill(how, html("p", "Each ends now, as if its time had run out."));
    else if (!data.hidden) fill(how, choices("How", answer, now), data);
    else if (hasNamesakes) fill(how, html("p", `Every wait of ${wait.node} ends now.`));
    else fill(how, html("p", `The wait ends now. ${IF_ENDED_NOW[wait.kind]}`));
  }

  function option(wait, index) {
    const attributes = { name: "wait", value: index, checked: !index, onchange: () => offer(wait) };
    if (!wait) return choice(attributes, `All ${number(waitCount)} waits`);
    return choice(attributes, wait.name, [wait.about && `About ${wait.about}, `, wait.until]);
  }

  function act(fields) {
    const wait = waits[fields.wait ?? 0];
    const path = runPath(run.id, "/resume");
    if (fields.how !== "data") return post(path, { now: true, node: wait?.node });
    const given = jsonIn(fields.data, "The data");
    if (wait.kind === "signal") {
      return post(runPath(run.id, "/signal"), { name: wait.name, request: wait.id, data: given });
    }
    if (given === null) throw new Error("The data must be an object, or a list of objects.");
    return post(path, { data: given, node: wait.node });
  }

  const [first] = waits;
  offer(first);
  const which =
    waitCount > 1
      ? choices("Which wait", html("div.scrolling", [...waits, undefined].map(option)))
      : html("p", html("b", first.name), ` waits ${first.until}.`);
  const about = waitCount === 1 && first.about && html("pre", first.about);
  return confirmed({ title: "Resume this run?", content: [which, about, how], verb: "Resume", act });
}

export function showLinks({ run }) {
  const links = later(async () => {
    const found = (await get(runPath(run.id, "/links"))).links;
    return found.length ? html("div.stack", found.map(link)) : empty("No wait has a link now.");
  });
  const warning = html("p", "Whoever has a link can answer for this run, without a token.");
  return shown({ title: "Resume links", content: [warning, links] });
}

function link({ node, methods, answer, url }) {
  const name = answer ? `${node}, to ${answer}` : node;
  const onfocus = () => field.select();
  const field = html("input.id", { readonly: true, value: url, onfocus, "aria-label": name });

  async function onclick({ target }) {
    field.select();
    // A page that is served over plain HTTP has no `navigator.clipboard`.
    const isCopied = await (navigator.clipboard?.writeText(url) ?? Promise.reject()).then(
      () => true,
      () => document.execCommand("copy"),
    );
    fill(target, isCopied ? "Copied" : "Copy it by hand");
  }

  return html(
    "div.resume-link",
    html("p", html("b", name), " ", html("span.count", methods.join(" or "))),
    field,
    html("button", { type: "button", onclick }, "Copy"),
  );
}
