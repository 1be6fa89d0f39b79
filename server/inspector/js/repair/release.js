import { post, runPath } from "inspector/api.js";
import { confirmed } from "inspector/dialog.js";
import { html } from "inspector/dom.js";
import { counted } from "inspector/format.js";
import { choice, choices, jsonField, jsonIn } from "inspector/repair/fields.js";
import { empty } from "inspector/widgets.js";

const IN_DOUBT = {
  legend: "Look in the other system. Did it arrive?",
  no: ["It did not arrive", "It is sent again."],
  yes: ["It did arrive", "It counts as a success, and is not sent again."],
};
const CHANGED = {
  legend: "What does the new request mean?",
  no: ["It is another action", "It is sent as well."],
  yes: ["It is the same action", "It is not sent, and the recorded calls keep their answers."],
};

export function release({ run, remarks, options: { hold } }) {
  const { calls, callCount } = hold;
  const words = callCount ? IN_DOUBT : CHANGED;
  const items = [...new Set(calls.map((each) => each.item))];
  const canChoose = items.length > 1 && calls.length === callCount;
  const box = (item) => choice({ type: "checkbox", name: item, checked: true }, `Item ${item}`);
  const details = html(
    "div.stack",
    { hidden: true },
    canChoose && choices("Which did? The others are sent again.", html("div.wrap", items.map(box))),
    callCount > 0 && jsonField("reply", "Its reply as JSON, if later nodes read it", "{}"),
  );
  const onchange = ({ target }) => (details.hidden = !target.value);
  const answer = (value) => ({ name: "arrived", value, required: true, onchange });

  function act(fields) {
    const path = runPath(run.id, "/release");
    if (!fields.arrived) return post(path);
    const chosen = canChoose ? items.filter((item) => fields[item]) : [];
    if (canChoose && !chosen.length) throw new Error("Choose the items whose calls did arrive.");
    const reply = fields.reply?.trim() ? jsonIn(fields.reply, "The reply") : undefined;
    return post(path, { arrived: true, items: chosen, reply });
  }

  const question = [
    callCount > 0 &&
      html(
        "div.scrolling",
        calls.map(({ item, request }) => html("p.id", `Item ${item}: ${request}`)),
        callCount > calls.length && empty(`and ${counted(callCount - calls.length, "more call")}`),
      ),
    choices(words.legend, choice(answer(""), ...words.no), choice(answer("yes"), ...words.yes)),
    details,
  ];
  return confirmed({
    title: "Release this run?",
    content: [
      html("p", `${remarks[0]}.`),
      hold.isForCalls ? question : html("p", "It goes on from where it is, and sends its calls."),
    ],
    verb: "Release",
    act,
  });
}
