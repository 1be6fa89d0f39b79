// Polls, and the webhooks of apps: registering them, removing them and taking their requests.
"use strict";

const { outputsFromN8n } = require("./items");
const { core, flow } = require("./n8n");

async function poll(job) {
  await job.load();
  job.requireParameters();
  const { workflow, node, additionalData, mode } = job;
  const context = job.lend(new core.PollContext(workflow, node, additionalData, mode, "activate"));
  return { outputs: outputsFromN8n(await job.type.poll.call(context)) };
}

/** Calls `visit` with the methods of each webhook that an app must be told of. */
async function eachWebhook(job, visit) {
  const { workflow, node, additionalData, mode, type } = job;
  for (const webhookDescription of type.description.webhooks) {
    const methods = type.webhookMethods?.[webhookDescription.name];
    const hook = { webhookDescription, node: node.name };
    const context = new core.HookContext(workflow, node, additionalData, mode, "activate", hook);
    if (methods) await visit(methods, job.lend(context));
  }
}

async function register(job) {
  await job.load();
  job.requireParameters();
  await eachWebhook(job, async ({ checkExists, create }, context) => {
    if (!(await checkExists?.call(context)) && (await create?.call(context)) === false) {
      throw new Error("The app did not accept the webhook");
    }
  });
}

async function unregister(job) {
  await job.load();
  await eachWebhook(job, async (methods, context) => {
    if ((await methods.delete?.call(context)) === false) {
      throw new Error("The app did not remove the webhook");
    }
  });
}

/** As much of Express's request as nodes use. */
function requestOf({ rawBody, url, ...request }) {
  const header = (name) => request.headers[name.toLowerCase()];
  const { pathname, search } = new URL(url);
  return {
    ...request,
    url: pathname + search,
    originalUrl: pathname + search,
    path: pathname,
    body: request.body ?? {},
    contentType: header("content-type")?.split(";")[0].trim(),
    rawBody: Buffer.from(rawBody, "base64"),
    readRawBody: async () => {},
    header,
    get: header,
  };
}

/** As much of Express's response as nodes use. */
class Reply {
  statusCode = 200;
  headers = {};

  status(code) {
    return Object.assign(this, { statusCode: code });
  }
  sendStatus(code) {
    return this.status(code);
  }
  set(name, value) {
    for (const [key, each] of Object.entries(typeof name === "string" ? { [name]: value } : name)) {
      this.headers[key.toLowerCase()] = String(each);
    }
    return this;
  }
  setHeader(name, value) {
    return this.set(name, value);
  }
  writeHead(code, headers = {}) {
    return this.status(code).set(headers);
  }
  type(type) {
    return this.set("content-type", type === "text" ? "text/plain" : type);
  }
  send(body) {
    this.body = Buffer.isBuffer(body) ? body.toString() : (body ?? this.body);
    return this;
  }
  json(body) {
    return this.type("application/json").send(JSON.stringify(body));
  }
  end(body) {
    return this.send(body);
  }
}

async function receive(job, { name, request }) {
  await job.load();
  const { workflow, node, additionalData, mode, type } = job;
  const reply = new Reply();
  Object.assign(additionalData, { httpRequest: requestOf(request), httpResponse: reply });
  const webhookDescription = type.description.webhooks.find((each) => each.name === name);
  const hook = { webhookDescription, node: node.name };
  const context = job.lend(
    new core.WebhookContext(workflow, node, additionalData, mode, hook, [], null),
  );
  const result = await (type instanceof flow.Node
    ? type.webhook(context)
    : type.webhook.call(context));
  return {
    outputs: outputsFromN8n(result?.workflowData),
    status: reply.statusCode,
    headers: reply.headers,
    body: result?.noWebhookResponse ? (reply.body ?? "") : (result?.webhookResponse ?? reply.body),
  };
}

module.exports = { poll, receive, register, unregister };
