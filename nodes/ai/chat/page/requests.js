// The page's requests. delivery.py says what the verbs and the lines of a reply mean.
import { ADDRESS, sessionId } from "chat/session.js";

const ENDINGS = ["done", "waiting", "error", "unknown"];
const PASSING_STATUSES = [408, 429, 502, 503, 504];

/**
 * Gives the reply's last line, or one of the type `refused`, `gone`, `cut` or `unreachable`.
 * `onText` is given the whole answer so far, whenever that has grown.
 */
export async function ask(verb, { id, text, files }, signal, onText) {
  const options = { signal, headers: { "stepfold-chat": `${verb} ${id}` } };
  try {
    const reply = await (verb === "send"
      ? post({ action: "sendMessage", sessionId, chatInput: text }, options, files)
      : post({ sessionId }, options));
    if (!reply.ok) return await refusal(reply);
    let [answer, gap] = ["", ""];
    for await (const line of linesOf(reply)) {
      if (ENDINGS.includes(line.type)) return line;
      if (line.type === "begin" && answer) gap = "\n\n";
      if (line.type !== "item" || !line.content) continue;
      [answer, gap] = [answer + gap + line.content, ""];
      onText(answer);
    }
    return { type: "cut" };
  } catch {
    return { type: signal.aborted ? "cut" : "unreachable" };
  }
}

/** Each has either the visitor's `text` or an `answer`. */
export async function earlierMessages(signal) {
  const reply = await post({ action: "loadPreviousSession", sessionId }, { signal });
  if (!reply.ok) throw new Error(`The server answered with status ${reply.status}`);
  return ((await reply.json()).data ?? []).map(({ id, kwargs }) => ({
    [id.includes("HumanMessage") ? "text" : "answer"]: String(kwargs.content),
  }));
}

function post(fields, { signal, headers }, files = []) {
  let body = new Blob([JSON.stringify(fields)], { type: "application/json" });
  if (files.length) {
    body = new FormData();
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    for (const file of files) body.append("files", file);
  }
  return fetch(ADDRESS, { method: "POST", body, headers, signal });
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
