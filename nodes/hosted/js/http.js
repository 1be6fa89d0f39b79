// Every HTTP request is sent by stepfold, which records it and applies its rules on addresses.
"use strict";

const { IncomingMessage } = require("node:http");
const { Socket } = require("node:net");
const { Refused } = require("./channel");
const { around, installed } = require("./n8n");
const { ask, current, within } = require("./scope");
const { bufferOf, load, storeIfLarge, streamOf } = require("./transfers");

const axios = installed("axios");
const BARE = new axios.Axios({});

const AUTHENTICATED = [
  "httpRequestWithAuthentication",
  "requestWithAuthentication",
  "requestOAuth1",
  "requestOAuth2",
];
const BODILESS_STATUSES = [204, 205, 304];

/** Their drivers use axios too. The whole node is one call, and its session is not for the log. */
const DRIVEN_OVER_HTTP = ["n8n-nodes-base.snowflake"];

const MCP_CLIENT = "@n8n/n8n-nodes-langchain.mcpClient";

/** A declarative node makes the requests of all its items at once. */
const MAX_REQUESTS = 256;

let calls = 0;

/** Requests that are made meanwhile fetch secrets, so they are not recorded. */
const signingIn = (work) => within({ isSigningIn: true }, work);

/** By job, how many of its requests stepfold has, and those that wait for one of them to end. */
const queues = new WeakMap();

async function askInTurn(job, request) {
  if (!queues.has(job)) queues.set(job, { count: 0, waiting: [] });
  const queue = queues.get(job);
  if (++queue.count > MAX_REQUESTS) await new Promise((resolve) => queue.waiting.push(resolve));
  try {
    return await ask("request", request);
  } finally {
    queue.count--;
    queue.waiting.shift()?.();
  }
}

/**
 * `body` is a Buffer or a stream. Gives the reply's status, reason, headers, url and body, and its
 * text unless that is UTF-8. A large body is not given, but is `stored`.
 */
async function send(request, body) {
  const { job, item, call, isSigningIn, divert } = current();
  const isDriven = DRIVEN_OVER_HTTP.includes(job.node.type) || job.order.given?.isWithinCall;
  const keep = isSigningIn || isDriven ? bufferOf : storeIfLarge;
  const kept = await keep(body, { isRequest: true });
  const content = kept.payload ? { file: kept } : { body: kept.toString("base64") };
  const wire = { ...request, ...content };
  let reply;
  if (isSigningIn) {
    reply = await ask("signIn", wire);
  } else if (isDriven) {
    reply = await ask("driverRequest", wire);
  } else if (divert) {
    reply = divert(wire);
  } else {
    reply = await askInTurn(job, { call: call?.id ?? ++calls, item, mayRenew: !!call, wire });
    if (call) call.isOpen = reply.isProvisional;
  }
  const { head, text, stored } = reply;
  return { ...head, text, stored, body: Buffer.from(reply.body, "base64") };
}

const bytesOf = ({ body, stored }) => (stored ? load(stored) : body);

/** A request that is turned down and sent again with a new token is still one call. */
async function asOneCall(work) {
  const call = { id: ++calls, isOpen: false };
  try {
    return await within({ call }, work);
  } finally {
    if (call.isOpen) await ask("settle", call.id);
  }
}

/** Makes the context's authenticated requests one call each. */
function recorded(context) {
  for (const name of AUTHENTICATED) {
    around(context.helpers, name, (helper, ...given) => asOneCall(() => helper(...given)));
  }
  return context;
}

async function bodyOf(data, headers) {
  if (data == null) return Buffer.alloc(0);
  if (typeof data.getHeaders === "function") headers.set(data.getHeaders());
  if (typeof data.pipe === "function" || Buffer.isBuffer(data)) return data;
  if (data instanceof FormData || data instanceof Blob) {
    const encoded = new Response(data);
    headers.setContentType(encoded.headers.get("content-type") ?? false);
    return Buffer.from(await encoded.arrayBuffer());
  }
  return Buffer.from(data);
}

async function dataOf(reply, responseType) {
  if (responseType === "arraybuffer") return bytesOf(reply);
  if (responseType !== "stream") {
    return reply.text ?? new TextDecoder().decode(await bytesOf(reply));
  }
  const { status, reason, headers, url, body, stored } = reply;
  const stream = new IncomingMessage(new Socket());
  Object.assign(stream, { statusCode: status, statusMessage: reason, headers, responseUrl: url });
  stream.complete = true;
  const pieces = stored ? streamOf(stored).iterator() : [body].values();
  stream._read = async () => {
    try {
      const { value } = await pieces.next();
      stream.push(value?.length ? value : null);
    } catch (error) {
      stream.destroy(error);
    }
  };
  return stream;
}

/** The config has its defaults already, and axios would be slow to merge it all with them again. */
const urlOf = ({ baseURL, url, allowAbsoluteUrls, params, paramsSerializer }) =>
  BARE.getUri({ baseURL, url, allowAbsoluteUrls, params, paramsSerializer });

async function requestOf(config) {
  const headers = axios.AxiosHeaders.from(config.headers);
  const body = await bodyOf(config.data, headers);
  if (config.auth) {
    const login = `${config.auth.username ?? ""}:${config.auth.password ?? ""}`;
    headers.set("Authorization", `Basic ${Buffer.from(login).toString("base64")}`, true);
  }
  const agent = config.httpsAgent;
  const tls = { ...agent?.connectOpts, ...agent?.options };
  if (tls.cert || tls.pfx || tls.ca)
    throw new Error("Certificates of a node's own are not supported");
  const request = {
    method: config.method.toUpperCase(),
    url: urlOf(config),
    headers: Object.fromEntries(Object.entries(headers.toJSON(true)).map(([k, v]) => [k, `${v}`])),
    timeoutMs: Number(config.timeout) || 0,
    maxRedirects: config.maxRedirects,
    proxy: agent?.proxy?.href,
    verifyCertificate: tls.rejectUnauthorized !== false,
    wantsBytes: ["arraybuffer", "stream"].includes(config.responseType),
  };
  return [request, body];
}

async function adapter(config) {
  const { AxiosError, AxiosHeaders } = axios;
  const reply = await send(...(await requestOf(config))).catch((error) => {
    throw error instanceof Refused ? new AxiosError(error.message, error.code, config) : error;
  });
  const { status } = reply;
  const response = {
    data: await dataOf(reply, config.responseType),
    status,
    statusText: reply.reason,
    headers: new AxiosHeaders(reply.headers),
    config,
    request: { res: { responseUrl: reply.url } },
  };
  if (config.validateStatus?.(status) ?? true) return response;
  const code = status < 500 ? AxiosError.ERR_BAD_REQUEST : AxiosError.ERR_BAD_RESPONSE;
  // Nodes pass this text of axios's on in their items, and workflows test for it.
  const message = `Request failed with status code ${status}`;
  throw new AxiosError(message, code, config, response.request, response);
}

async function fetchThroughStepfold(...given) {
  const request = new Request(...given);
  const { method, url } = request;
  const { job } = current();
  // An MCP client asks for a stream that never ends, and does without if it is told this.
  const isEndless = method === "GET" && request.headers.get("accept") === "text/event-stream";
  if (isEndless && job.node.type === MCP_CLIENT) return new Response(null, { status: 405 });
  const maxRedirects = request.redirect === "follow" ? undefined : 0;
  const reply = await send(
    { method, url, headers: Object.fromEntries(request.headers), maxRedirects },
    Buffer.from(await request.arrayBuffer()),
  ).catch((error) => {
    job.connectionError = error; // Pinecone's and Chroma's clients say only that they failed.
    throw error;
  });
  job.connectionError = undefined;
  const { status, reason, headers, text } = reply;
  const content = BODILESS_STATUSES.includes(status) ? null : await bytesOf(reply);
  const response = new Response(content, { status, statusText: reason, headers });
  if (text == null) return response;
  // A Response reads all text as UTF-8.
  return Object.assign(response, { text: async () => text, json: async () => JSON.parse(text) });
}

function takeOver() {
  installed("@n8n/backend-network").configureGlobalAxiosDefaults();
  axios.defaults.adapter = adapter;
  globalThis.fetch = fetchThroughStepfold;
  installed("undici").fetch = fetchThroughStepfold; // which n8n gives to LangChain's clients

  const client = installed("@n8n/client-oauth2").ClientOAuth2.prototype;
  around(client, "accessTokenRequest", (request, options) => signingIn(() => request(options)));
}

module.exports = { recorded, signingIn, takeOver };
