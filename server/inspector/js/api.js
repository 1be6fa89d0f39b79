// The token is kept in this tab's session storage. A page that a workflow returns is sandboxed into
// an origin of its own, and so cannot read it.

const TOKEN = "stepfold token";
const ROOT = location.pathname.replace(/inspector\/?$/, "api/v1");

export const session = Object.assign(new EventTarget(), {
  token: () => sessionStorage.getItem(TOKEN),
  begin: (token) => sessionStorage.setItem(TOKEN, token),
  end(isRefused) {
    sessionStorage.removeItem(TOKEN);
    this.dispatchEvent(new CustomEvent("end", { detail: { isRefused } }));
  },
});

export class Unreachable extends Error {}

/** Leaves out what has no value. */
export function queryOf(values) {
  const pairs = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Gives the reply's JSON, or with `asBlob` its bytes. */
export async function get(path, query = {}, { asBlob = false } = {}) {
  const token = session.token();
  const options = { headers: { Authorization: `Bearer ${token}` } };
  const reply = await fetch(ROOT + path + queryOf(query), options).catch(() => {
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

/** A `get` for the paths under one run. */
export function runApi(id) {
  return (path, ...rest) => get(`/runs/${encodeURIComponent(id)}${path}`, ...rest);
}
