// The page's requests. delivery.py says what the verbs and the lines of a reply mean.
import { ADDRESS, sessionId } from "chat/session.js";
import { Transcript } from "chat/transcript.js";

const ENDINGS = ["done", "waiting", "error", "unknown"];
const PASSING_STATUSES = [408, 429, 502, 503, 504];

/**
 * Gives the reply's last line, or one of the type `refused`, `gone`, `cut` or `unreachable`.
 * After each line, `onMessages` is given all the messages so far, and whether the line has withdrawn
 * one. The last line has the messages too.
 */
export async function ask(verb, { id, text, files }, signal, onMessages) {
  const options = { signal, headers: { "stepfold-chat": `${verb} ${id}` } };
  try {
    const reply = await (verb === "send"
      ? post({ action: "sendMessage", sessionId, chatInput: text }, options, files)
      : post({ sessionId }, options));
    if (!reply.ok) return await refusal(reply);
    const transcript = new Transcript();
    for await (const line of linesOf(reply)) {
      if (ENDINGS.includes(line.type) && !line.withdrawn) {
        return { ...line, messages: transcript.messages };
      }
      transcript.read(line);
      onMessages(transcript.messages, line.withdrawn);
    }
    return { type: "cut" };
  } catch {
    return { type: signal.aborted ? "cut" : "unreachable" };
  }
}

/**
 * Answers a question. Gives the type `taken`, `refused`, `gone` or `unreachable`.
 * The answer's id lets it be sent again, and count once.
 */
export async function answer({ link }, { id, text, approved, files }) {
  const fields = approved === undefined ? { chatInput: text } : { approved };
  const headers = { "stepfold-chat": "answer", "idempotency-key": id };
  try {
    const reply = await post(fields, { address: link, headers }, files);
    if (reply.ok) return { type: "taken" };
    return await refusal(reply);
  } catch {
    return { type: "unreachable" };
  }
}

/** Each has either the visitor's `text` or the `messages` that answered it. */
export async function earlierMessages(signal) {
  const reply = await post({ action: "loadPreviousSession", sessionId }, { signal });
  if (!reply.ok) throw new Error(`The server answered with status ${reply.status}`);
  return ((await reply.json()).data ?? []).map(({ id, kwargs }) => {
    const text = String(kwargs.content);
    return id.includes("HumanMessage") ? { text } : { messages: [{ text }] };
  });
}

function post(fields, { address = ADDRESS, signal, headers }, files = []) {
  let body = new Blob([JSON.stringify(fields)], { type: "application/json" });
  if (files.length) {
    body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    for (const file of files) body.append("files", file);
  }
  return fetch(new URL(address, ADDRESS), { method: "POST", body, headers, signal });
}

async function refusal(reply) {
  if (PASSING_STATUSES.includes(reply.status)) return { type: "unreachable" };
  if (reply.status === 410) return { type: "gone" };
  const body = reply.status < 500 ? await reply.json().catch(() => null) : null;
  return { type: "refused", message: body?.message };
}

async function* linesOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) yield JSON.parse(line);
  }
}
