// The messages that follow from one of the visitor's, as the lines of a reply build them up.
// A message has a `text`. It may be the visitor's (`isOwn`), or have a `question` to answer.

export class Transcript {
  #messages = [];
  /** By node, since branches that run in parallel may write at the same time. */
  #open = new Map();

  /** A copy, which later lines leave as it is. */
  get messages() {
    return this.#messages.map((message) => ({ ...message }));
  }

  read({ type, content, withdrawn, metadata, ...question }) {
    const node = metadata?.nodeName;
    if (withdrawn) this.#messages = this.#messages.filter((each) => each !== this.#open.get(node));
    if (withdrawn || type === "end") this.#open.delete(node);
    if (type === "question") this.#messages.push({ text: "", question });
    if (type === "visitor") this.#messages.push({ text: content, isOwn: true });
    if (type === "item" && content) {
      if (!this.#open.has(node)) this.#messages.push(this.#open.set(node, { text: "" }).get(node));
      this.#open.get(node).text += content;
    }
  }
}

/** Each reply begins anew. While it only repeats what is shown, the page must not go back. */
export function isBeginningOf(shown, messages) {
  return messages.every(({ text, isOwn }, index) => {
    const other = shown[index];
    if (!other || other.isOwn !== isOwn) return false;
    return index === messages.length - 1 ? other.text.startsWith(text) : other.text === text;
  });
}
