// Polls, and the webhooks of apps: registering them, removing them and taking their requests.
"use strict";

const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");
const { Reply, Request } = require("./express");
const { outputsFromN8n } = require("./items");
const { core } = require("./n8n");
const { heard } = require("./warnings");

const IDLE_MS = 500;

async function poll(job) {
  await job.load();
  job.requireParameters();
  const context = heard(job.context(core.PollContext, "activate"));
  return { outputs: outputsFromN8n(await job.type.poll.call(context)) };
}

/** Calls `visit` with the methods of each webhook that an app must be told of. */
async function eachWebhook(job, visit) {
  const { node, type } = job;
  for (const webhookDescription of type.description.webhooks) {
    const methods = type.webhookMethods?.[webhookDescription.name];
    const hook = { webhookDescription, node: node.name };
    if (methods) await visit(methods, heard(job.context(core.HookContext, "activate", hook)));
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

/** A node that reads the request as a stream may never answer one that it turns down. */
async function abandonment(job, request) {
  await once(request, "end");
  do {
    await Promise.allSettled(job.questions);
    await sleep(IDLE_MS);
  } while (job.questions.size > 0);
  throw new Error("The node gave no answer. The request's signature may be wrong");
}

async function receive(job, { name, request: given }) {
  await job.load();
  const { node, additionalData, type } = job;
  const [request, reply] = [new Request(given), new Reply()];
  Object.assign(additionalData, { httpRequest: request, httpResponse: reply });
  const webhookDescription = type.description.webhooks.find((each) => each.name === name);
  const hook = { webhookDescription, node: node.name };
  const answering = job.call("webhook", heard(job.context(core.WebhookContext, hook, [], null)));
  const result = await Promise.race([answering, abandonment(job, request)]).finally(() =>
    request.removeFiles(),
  );
  return {
    outputs: outputsFromN8n(result?.workflowData),
    status: reply.statusCode,
    headers: reply.headers,
    body: result?.noWebhookResponse ? (reply.body ?? "") : (result?.webhookResponse ?? reply.body),
  };
}

module.exports = { poll, receive, register, unregister };
