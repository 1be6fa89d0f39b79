// A turn is one message of the visitor's and its answer. It asks the server until it knows how the
// message has fared. Its id lets it ask any number of times, and the message still runs once.
import { ask } from "chat/requests.js";
import { newId } from "chat/session.js";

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
  answer = "";
  /** `working`, `stalled` if the page has given up, one of `STATES`, or `earlier` for history. */
  state = "earlier";
  /** Why the server refused the message. */
  reason = "";

  /** The fields from here on do not survive a reload. */
  files = [];
  isSlow = false;
  isUnreachable = false;
  #onChange;

  constructor(fields, onChange) {
    Object.assign(this, fields);
    this.#onChange = onChange;
  }

  toJSON() {
    const { id, text, fileNames, answer, state, reason } = this;
    return { id, text, fileNames, answer, state, reason };
  }

  get isDue() {
    return ["working", "stalled", "waiting"].includes(this.state);
  }

  get hasFailed() {
    return ["failed", "unsent"].includes(this.state);
  }

  get hasItsFiles() {
    return this.files.length === this.fileNames.length;
  }

  /** A run that has failed has used up its id. One that may not exist must keep it. */
  send() {
    if (this.state === "failed") Object.assign(this, { id: newId(), answer: "" });
    return this.#follow("send");
  }

  check() {
    return this.state === "waiting" ? this.#outwait() : this.#follow("check");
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
      lastInLine = lastInLine.then(() => this.#ask("await", new Deadline(PLACE_IN_LINE_MS)));
      const line = await lastInLine;
      if (line.type in STATES) return this.#settle(line);
      await pause();
    }
  }

  /** Each reply begins the answer anew, so a shorter text is one that is already shown. */
  #ask(verb, deadline) {
    return ask(verb, this, deadline.signal, (answer) => {
      if (answer.length <= this.answer.length) return;
      deadline.renew();
      this.#update({ answer });
    });
  }

  async #settle({ type, message }) {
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
