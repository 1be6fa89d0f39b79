// A turn is one message of the visitor's and all that its run says. It asks the server until it knows
// how the message has fared. Its id lets it ask any number of times, and the message still runs once.
import { answer, ask } from "chat/requests.js";
import { newId } from "chat/session.js";
import { isBeginningOf } from "chat/transcript.js";

const SLOW_MS = 15_000;
export const GIVE_UP_MS = 180_000;
/** The slowest upload that the server puts up with. */
const UPLOAD_BYTES_PER_MS = 20;
const FIRST_PAUSE_MS = 500;
const LAST_PAUSE_MS = 5_000;
const HELD_MS = 5_000;
const PLACE_IN_LINE_MS = 20_000;

/** The state in which each last line of a reply leaves a turn. */
const STATES = {
  done: "done",
  waiting: "waiting",
  error: "failed",
  refused: "unsent",
  unknown: "unsent",
  gone: "gone",
};

/** A browser has six connections to a server, so the turns that wait for long share one. */
let lastInLine = Promise.resolve();

export class Turn {
  id = newId();
  text = "";
  fileNames = [];
  /** As in transcript.js. */
  messages = [];
  /** `working`, `stalled` if the page has given up, one of `STATES`, or `earlier` for history. */
  state = "earlier";
  /** Why the server refused the message. */
  reason = "";

  /** The fields from here on do not survive a reload. */
  files = [];
  isSlow = false;
  isUnreachable = false;
  /** The visitor's answer to the open question, while it is on its way. */
  answering = null;
  #onChange;

  constructor(fields, onChange) {
    Object.assign(this, fields);
    this.#onChange = onChange;
  }

  toJSON() {
    const { id, text, fileNames, messages, state, reason } = this;
    return { id, text, fileNames, messages, state, reason };
  }

  get isDue() {
    return ["working", "stalled", "waiting"].includes(this.state);
  }

  get hasFailed() {
    return ["failed", "unsent"].includes(this.state);
  }

  /** The one that the run waits to have answered now, if any. */
  get question() {
    // A branch that runs in parallel may have written since.
    const last = this.messages.findLast((each) => each.question || each.isOwn);
    return this.isDue ? last?.question : undefined;
  }

  /** Whether its run has begun to answer, and is not asking anything. */
  get isWriting() {
    return this.messages.length > 0 && !this.messages.at(-1).isOwn && !this.question;
  }

  get isBusy() {
    return Boolean(this.answering) || (this.state === "working" && !this.question);
  }

  get hasItsFiles() {
    return this.files.length === this.fileNames.length;
  }

  /** A run that has failed has used up its id. One that may not exist must keep it. */
  send() {
    if (this.state === "failed") Object.assign(this, { id: newId(), messages: [] });
    return this.#follow("send");
  }

  check() {
    return this.state === "waiting" ? this.#outwait() : this.#follow("check");
  }

  /** Gives whether the run has taken it. The run's own messages then show it. */
  async answer(given) {
    const { question } = this;
    const [answering, patience] = [{ ...given, id: newId() }, new Deadline(GIVE_UP_MS)];
    this.#update({ answering, reason: "", isSlow: false });
    let line;
    for (const pause of pauses()) {
      line = await answer(question, answering);
      if (line.type !== "unreachable" || patience.signal.aborted) break;
      this.#update({ isUnreachable: true });
      await pause();
    }
    const isTaken = line.type === "taken";
    if (isTaken && this.question?.link === question.link) {
      this.#update({ messages: [...this.messages, { text: given.text, isOwn: true }] });
    }
    const reason = isTaken ? "" : `Your answer did not get through. ${line.message ?? ""}`.trim();
    this.#update({ answering: null, isUnreachable: false, reason });
    setTimeout(() => this.#update({ isSlow: true }), SLOW_MS);
    return isTaken;
  }

  async #follow(verb) {
    const maySend = verb === "send";
    const uploadMs = this.files.reduce((sum, file) => sum + file.size, 0) / UPLOAD_BYTES_PER_MS;
    const patience = new Deadline(GIVE_UP_MS + (maySend ? uploadMs : 0));
    const slow = setTimeout(() => this.#update({ isSlow: true }), SLOW_MS);
    this.#update({ state: "working", isSlow: false, isUnreachable: false });

    let line;
    for (const pause of pauses()) {
      // The server sends nothing while it holds a request, so one that lasts has reached it.
      const held = setTimeout(() => this.#update({ isUnreachable: false }), HELD_MS);
      line = await this.#ask(verb, patience);
      clearTimeout(held);
      const isLost = maySend && line.type === "unknown";
      if ((line.type in STATES && !isLost) || patience.signal.aborted) break;
      verb = isLost ? "send" : "check";
      this.#update({ isUnreachable: line.type === "unreachable" });
      await pause();
    }
    clearTimeout(slow);
    await this.#settle(line);
  }

  async #outwait() {
    for (const pause of pauses()) {
      let deadline;
      const asking = () => this.#ask("await", (deadline = new Deadline(PLACE_IN_LINE_MS)));
      // A visitor who is in conversation with the run must not be kept waiting by other turns.
      const isConversing = this.messages.some((each) => each.question);
      const line = await (isConversing ? asking() : (lastInLine = lastInLine.then(asking)));
      if (line.type in STATES) return this.#settle(line);
      if (!deadline.signal.aborted) await pause();
    }
  }

  #ask(verb, deadline) {
    return ask(verb, this, deadline.signal, (messages, hasWithdrawn) => {
      if (!hasWithdrawn && isBeginningOf(this.messages, messages)) return;
      deadline.renew();
      this.#update({ messages, reason: "" });
    });
  }

  async #settle({ type, message, messages }) {
    // Whatever else is shown was a draft that came to nothing.
    if (["done", "error", "waiting"].includes(type)) this.#update({ messages });
    this.#update({ state: STATES[type] ?? "stalled", reason: message ?? "" });
    if (this.state === "waiting") await this.#outwait();
  }

  #update(fields) {
    if (Object.entries(fields).every(([name, value]) => this[name] === value)) return;
    Object.assign(this, fields);
    this.#onChange(this);
  }
}

/** Its signal aborts once so much time has passed without a renewal. */
export class Deadline extends AbortController {
  #ms;
  #timer;

  constructor(ms) {
    super();
    this.#ms = ms;
    this.renew();
  }

  renew() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.abort(), this.#ms);
  }
}

function* pauses() {
  for (let ms = FIRST_PAUSE_MS; ; ms = Math.min(2 * ms, LAST_PAUSE_MS)) {
    yield () => new Promise((resolve) => setTimeout(resolve, ms));
  }
}
