const element = (selector) => document.querySelector(selector);
const [list, form, input] = [".chat-messages-list", "form", "textarea"].map(element);
const [sendButton, picker, welcome] = ["#send", "[type=file]", "#welcome button"].map(element);
const { streamed, remembers } = element("main").dataset;

// A page that was opened with a password in its address may not fetch that address.
const ADDRESS = location.origin + location.pathname;
const FAILED = "Something went wrong, and there is no answer.";

const sessionId = remembers === undefined ? newId() : keptId();

/** `crypto.randomUUID` is missing from a page that is served over plain HTTP. */
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function keptId(id) {
  try {
    id ??= localStorage.getItem(ADDRESS) ?? newId();
    localStorage.setItem(ADDRESS, id);
    return id;
  } catch {
    return newId(); // The browser refuses storage, as it may in a frame.
  }
}

function show(kind, text) {
  const message = document.createElement("p");
  message.className = `chat-message chat-message-${kind}`;
  message.textContent = text;
  list.append(message);
  message.scrollIntoView({ block: "nearest" });
  return message;
}

async function post(fields, files = []) {
  let request = { body: JSON.stringify(fields), headers: { "content-type": "application/json" } };
  if (files.length) {
    request = { body: new FormData() };
    for (const [name, value] of Object.entries(fields)) request.body.append(name, value);
    for (const file of files) request.body.append("files", file);
  }
  const reply = await fetch(ADDRESS, { method: "POST", ...request });
  if (reply.ok) return reply;
  const refusal = reply.status < 500 && (await reply.json().catch(() => null));
  throw new Error(refusal?.message ?? FAILED);
}

/** The pieces of a streamed reply: one line of JSON for each. Null begins a new answer. */
async function* streamOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      const { type, content } = JSON.parse(line);
      if (type === "error") throw new Error(FAILED);
      yield type === "begin" ? null : (content ?? "");
    }
  }
}

async function* wholeOf(reply) {
  const text = await reply.text();
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    body = text;
  }
  const answer = body?.output ?? body?.text ?? body?.message ?? body;
  yield typeof answer === "string" ? answer : JSON.stringify(answer, null, 2);
}

/** Shows that the workflow is at work, and what went wrong if anything does. */
async function whileBusy(work) {
  const message = show("from-bot", "");
  message.ariaBusy = sendButton.disabled = true;
  try {
    await work(message);
  } catch (error) {
    show("fault", error instanceof TypeError ? "The server cannot be reached." : error.message);
  } finally {
    if (!message.textContent) message.remove();
    message.ariaBusy = null;
    sendButton.disabled = false;
  }
}

async function send(message, chatInput, files) {
  const reply = await post({ action: "sendMessage", sessionId, chatInput }, files);
  for await (const piece of (streamed === undefined ? wholeOf : streamOf)(reply)) {
    message.append(piece ?? (message.textContent ? "\n\n" : ""));
    message.scrollIntoView({ block: "nearest" });
  }
}

async function recall() {
  const reply = await post({ action: "loadPreviousSession", sessionId });
  const { data } = await reply.json();
  for (const { id, kwargs } of data ?? []) {
    show(id.includes("HumanMessage") ? "from-user" : "from-bot", kwargs.content);
  }
  if (data?.length) element("#welcome")?.remove();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [text, files] = [input.value.trim(), [...(picker?.files ?? [])]];
  if (sendButton.disabled || !(text || files.length)) return;
  show("from-user", [text, ...files.map((file) => `📎 ${file.name}`)].join("\n").trim());
  form.reset();
  element("#chosen").replaceChildren();
  whileBusy((message) => send(message, text, files));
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
  if (remembers !== undefined) keptId(newId());
  location.reload();
});

if (remembers !== undefined) whileBusy(recall);
