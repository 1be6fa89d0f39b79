// How a turn looks: the visitor's message, the answer, and a line about what is going on.
import { make, rendered } from "chat/markdown.js";

export class TurnView {
  element = make("div", { className: "chat-turn" });
  #turn;
  #actions;
  #answer = make("div", { className: "chat-message chat-message-from-bot" });
  #shownAnswer = "";
  #status = null;

  constructor(turn, actions) {
    this.#turn = turn;
    this.#actions = actions;
    const words = [turn.text, ...turn.fileNames.map((name) => `📎 ${name}`)].join("\n").trim();
    const className = "chat-message chat-message-from-user";
    if (words) this.element.append(make("p", { className, dir: "auto" }, words));
    this.#answer.dir = "auto";
    this.update();
  }

  /** Gives the newest part. An answer that is as it was stays, with the visitor's selection. */
  update() {
    const { answer } = this.#turn;
    this.#status?.remove();
    if (answer !== this.#shownAnswer) {
      this.#shownAnswer = answer;
      this.#answer.replaceChildren(rendered(answer));
      if (answer) this.element.append(this.#answer);
      else this.#answer.remove();
    }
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

    switch (turn.state) {
      case "working":
        if (unreachable) return status("typing", `${unreachable} Trying again…`);
        return status("typing", turn.isSlow ? "Still working on it…" : "");
      case "waiting":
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
        return turn.answer ? null : status("note", "Your message was received, with no answer.");
      default:
        return null;
    }
  }
}

export function status(kind, text, ...buttons) {
  const className = `chat-message chat-status chat-message-${kind}`;
  return make("p", { className }, text, ...buttons);
}
