// How a turn looks: the visitor's message, what follows from it, and a line about what is going on.
import { make, rendered } from "chat/markdown.js";

export class TurnView {
  element = make("div", { className: "chat-turn" });
  #turn;
  #actions;
  /** For each of the turn's messages, what it was last drawn from and the element that shows it. */
  #shown = [];
  #status = null;

  constructor(turn, actions) {
    this.#turn = turn;
    this.#actions = actions;
    const words = [turn.text, ...turn.fileNames.map((name) => `📎 ${name}`)].join("\n").trim();
    if (words) this.element.append(bubble({ text: words, isOwn: true }));
    this.update();
  }

  /** Gives the newest part. A message that is as it was stays, with the visitor's selection. */
  update() {
    const messages = this.#turn.messages.filter((each) => each.text);
    this.#status?.remove();
    for (const { element } of this.#shown.splice(messages.length)) element.remove();
    messages.forEach((message, index) => {
      const before = this.#shown[index];
      if (before?.text === message.text && before.isOwn === message.isOwn) return;
      const element = bubble(message);
      if (before) before.element.replaceWith(element);
      else this.element.append(element);
      this.#shown[index] = { ...message, element };
    });
    this.#status = this.#statusOf(this.#turn);
    if (this.#status) this.element.append(this.#status);
    return this.element.lastElementChild;
  }

  #statusOf(turn) {
    const button = (label, action) =>
      make("button", { type: "button", onclick: () => action(turn) }, label);
    const { checkAgain, sendAgain, edit } = this.#actions;
    const again = turn.hasItsFiles ? button("Send again", sendAgain) : button("Attach again", edit);
    const unreachable = turn.isUnreachable && "The server cannot be reached.";

    if (turn.isBusy && unreachable) return status("typing", `${unreachable} Trying again…`);
    if (turn.answering) return status("typing", "");
    if (turn.question) return this.#choices(turn);

    switch (turn.state) {
      case "working":
        return status("typing", turn.isSlow ? "Still working on it…" : "");
      case "waiting":
        if (turn.messages.some((each) => each.isOwn) && !turn.isSlow) return status("typing", "");
        return status("note", "Your message has been received. Any answer will appear here.");
      case "stalled": {
        const text = unreachable || "This is taking too long, and there is no answer yet.";
        return status("note", text, button("Check again", checkAgain));
      }
      case "failed":
        return status("fault", "Something went wrong, and there is no answer.", again);
      case "unsent":
        return status("fault", `Your message did not get through. ${turn.reason}`.trim(), again);
      case "gone":
        return status("note", "The answer is no longer available.");
      case "done":
        return turn.messages.length ? null : status("note", "Your message was received, with no answer.");
      default:
        return null;
    }
  }

  #choices(turn) {
    const buttons = turn.question.buttons.map(({ label, approved }) => {
      const onclick = () => turn.answer({ text: label, approved });
      return make("button", { type: "button", onclick }, label);
    });
    if (turn.reason) return status("fault", turn.reason, ...buttons);
    return buttons.length ? status("choices", "", ...buttons) : null;
  }
}

function bubble({ text, isOwn }) {
  const className = `chat-message chat-message-from-${isOwn ? "user" : "bot"}`;
  return make(isOwn ? "p" : "div", { className, dir: "auto" }, isOwn ? text : rendered(text));
}

export function status(kind, text, ...buttons) {
  const className = `chat-message chat-status chat-message-${kind}`;
  return make("p", { className }, text, ...buttons);
}
