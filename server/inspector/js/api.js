// The token is kept in the browser's local storage, for all tabs. A page that a workflow returns is
// sandboxed into an origin of its own, and so cannot read it.

const ROOT = location.pathname.replace(/inspector\/?$/, "api/v1");
const TOKEN = `stepfold token for ${ROOT}`;
const ROLES = ["read", "operate", "admin"];

/** It fires "change" when the token has been refused, forgotten, or replaced in another tab. */
export const session = Object.assign(new EventTarget(), {
  /** `{name, role}`, once the server has said whose the token is. */
  caller: null,
  token: () => localStorage.getItem(TOKEN),
  begin(token) {
    localStorage.setItem(TOKEN, token);
    this.caller = null;
  },
  end(isRefused) {
    localStorage.removeItem(TOKEN);
    announce(isRefused);
  },
});

function announce(isRefused) {
  session.caller = null;
  session.dispatchEvent(new CustomEvent("change", { detail: { isRefused } }));
}

addEventListener("storage", ({ key }) => (key === TOKEN || key === null) && announce(false));

/** Whether to offer what needs that role. The server decides what is allowed. */
export function may(role) {
  return ROLES.indexOf(session.caller?.role) >= ROLES.indexOf(role);
}

export class Unreachable extends Error {}

/** Leaves out what has no value. A list gives one pair for each of its values. */
export function queryOf(values) {
  const pairs = Object.entries(values)
    .flatMap(([name, given]) => [given].flat().map((value) => [name, value]))
    .filter(([, value]) => value != null && value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Gives the reply's JSON, or with `asBlob` its bytes. */
export function get(path, query = {}, { asBlob = false } = {}) {
  return request(path + queryOf(query), {}, asBlob);
}

/** Put JSON that a user has typed into the body with `typedJson`. */
export function post(path, body = {}, { asBlob = false } = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body) }, asBlob);
}

/** Parses it so that each number is sent on as it was written, and is not rounded. */
export function typedJson(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value,
  );
}

async function request(path, options, asBlob) {
  const token = session.token();
  const headers = { Authorization: `Bearer ${token}` };
  const reply = await fetch(ROOT + path, { ...options, headers }).catch(() => {
    throw new Unreachable("The server does not answer");
  });
  if (reply.status === 401 && token === session.token()) session.end(true);
  if (asBlob && reply.ok) return reply.blob();
  const body = await reply.json().catch(() => {
    throw new Unreachable(`The server answered ${reply.status} without JSON`);
  });
  if (!reply.ok) throw new (reply.status === 503 ? Unreachable : Error)(body.error);
  return body;
}

export function runPath(id, rest = "") {
  return `/runs/${encodeURIComponent(id)}${rest}`;
}
