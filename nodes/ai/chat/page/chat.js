import { rendered } from "chat/markdown.js";
import { earlierMessages } from "chat/requests.js";
import { forgetSession, forgetTurns, keepTurns, keptTurns, remembers } from "chat/session.js";
import { Deadline, GIVE_UP_MS, Turn } from "chat/turn.js";
import { status, TurnView } from "chat/view.js";

const NEAR_THE_END_PX = 64;

const element = (selector) => document.querySelector(selector);
const body = element(".chat-body");
const [list, form, input] = [".chat-messages-list", "form", "textarea"].map(element);
const [sendButton, picker, welcome] = ["#send", "[type=file]", "#welcome button"].map(element);

/** The view of each turn, in the order of the page. */
const views = new Map();

const actions = {
  checkAgain(turn) {
    turn.check();
    input.focus();
  },
  sendAgain(turn) {
    remove(turn);
    show(turn).send();
    input.focus();
  },
  /** A page cannot keep files over a reload, so the visitor must choose them again. */
  edit(turn) {
    remove(turn);
    save();
    input.value ||= turn.text;
    picker?.click();
  },
};

function add(fields) {
  return show(new Turn(fields, changed));
}

function show(turn) {
  views.set(turn, new TurnView(turn, actions));
  list.append(views.get(turn).element);
  element("#welcome")?.remove();
  return turn;
}

function remove(turn) {
  views.get(turn).element.remove();
  views.delete(turn);
}

function changed(turn) {
  // A visitor who has scrolled up to read must not be pulled down by each word that is added.
  const isReadingBack = body.scrollHeight - body.scrollTop - body.clientHeight > NEAR_THE_END_PX;
  const newest = views.get(turn).update();
  if (!(isReadingBack && turn.isWriting)) newest?.scrollIntoView({ block: "nearest" });
  const isBusy = [...views.keys()].some((each) => each.isBusy);
  sendButton.disabled = isBusy || asking()?.question.takesText === false;
  save();
}

/** The turn whose run waits for the visitor. What the visitor writes next is the answer to it. */
function asking() {
  return [...views.keys()].findLast((turn) => turn.question);
}

function save() {
  const turns = [...views.keys()];
  if (turns.some((turn) => turn.isDue) || turns.at(-1)?.hasFailed) keepTurns(turns);
  else forgetTurns();
}

async function recall() {
  const dots = list.appendChild(status("typing", ""));
  sendButton.disabled = true;
  try {
    (await earlierMessages(new Deadline(GIVE_UP_MS).signal)).forEach(add);
  } catch {
    list.append(status("note", "Earlier messages cannot be shown."));
  }
  dots.remove();
  sendButton.disabled = false;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const [text, files] = [input.value.trim(), [...(picker?.files ?? [])]];
  if (sendButton.disabled || !(text || files.length)) return;
  form.reset();
  element("#chosen").replaceChildren();
  if (!asking()) add({ text, files, fileNames: files.map((file) => file.name) }).send();
  else if (!(await asking().answer({ text, files }))) input.value ||= text;
});

input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

picker?.addEventListener("change", () => {
  element("#chosen").textContent = Array.from(picker.files, (file) => file.name).join(", ");
});

welcome?.addEventListener("click", () => {
  element("#welcome").remove();
  input.focus();
});

element("#restart").addEventListener("click", () => {
  forgetSession();
  location.reload();
});

for (const greeting of list.children) greeting.replaceChildren(rendered(greeting.textContent));

// The kept conversation is the whole of it. The memory may or may not have its last turn by now.
for (const turn of keptTurns?.map(add) ?? []) {
  changed(turn);
  if (turn.isDue) turn.check();
}
if (remembers && !keptTurns) await recall();
list.lastElementChild?.scrollIntoView({ block: "end" });
