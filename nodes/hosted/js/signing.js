// Credential types by themselves: for HTTP Request, and for `credentials test` and `login`.
"use strict";

const { executeContext } = require("./actions");
const { core, installed } = require("./n8n");
const { within } = require("./scope");
const { load } = require("./transfers");
const { credentialType, nodeTypes, usersOf } = require("./types");

const ACCEPTED = { head: { status: 204, reason: "", headers: {}, url: "" }, body: "" };

/** A context whose node does nothing but hold a credential of that type. */
async function holderOf(job, name) {
  const description = { name: "holder", properties: [], credentials: [{ name, required: true }] };
  await job.load({ description });
  return executeContext(job);
}

const bytesOf = (given) => (given.payload ? load(given) : Buffer.from(given, "base64"));

async function optionsOf({ bytes, parts, ...options }) {
  if (bytes !== undefined) options.body = await bytesOf(bytes);
  for (const [name, text, file] of parts ?? []) {
    const value = file ? { value: await bytesOf(text), options: file } : text;
    ((options.formData ??= {})[name] ??= []).push(value);
  }
  return { ...options, uri: options.url };
}

/**
 * The request as its credential would send it. It is not sent, so a slow server holds no host.
 * Given a `rejection`, it is what would be sent after that reply, or null if nothing would.
 * That begins from the fields that it was `signedWith`, since another may have renewed them.
 */
async function sign(job, { name, item, options, rejection, signedWith }) {
  const context = await holderOf(job, name);
  const credentialFor = context.getCredentials.bind(context);
  context.getCredentials = async (type) =>
    signedWith ? job.credentials.complete(type, signedWith, item) : credentialFor(type, item);
  const { getOAuth2AdditionalParameters } = installed(
    "n8n-nodes-base/dist/nodes/HttpRequest/GenericFunctions.js",
  );
  const extras = { oauth2: getOAuth2AdditionalParameters(name) };
  const replies = rejection ? [rejection] : [];
  let signed = null;
  const divert = (wire) => replies.pop() ?? ((signed = wire), ACCEPTED);
  try {
    const { requestWithAuthentication } = context.helpers;
    const given = await optionsOf(options);
    await within({ divert }, () => requestWithAuthentication.call(context, name, given, extras));
  } catch (error) {
    if (!rejection || Number(error.httpCode) !== rejection.head.status) throw error;
  }
  return signed;
}

async function fields(job, name) {
  return (await holderOf(job, name)).getCredentials(name);
}

async function testByRequest(job, context, name, { request, rules = [] }) {
  const $credentials = await context.getCredentials(name);
  job.expressions.trust(request);
  const options = job.credentials.resolve(request, { $credentials });
  const rulesOf = (type) => rules.filter((rule) => rule.type === type).map((r) => r.properties);
  let body;
  try {
    body = await context.helpers.httpRequestWithAuthentication.call(context, name, options);
  } catch (error) {
    const status = Number(error.httpCode ?? error.response?.status);
    const rule = rulesOf("responseCode").find(({ value }) => value === status);
    throw rule ? new Error(rule.message) : error;
  }
  const get = installed("lodash/get");
  const broken = rulesOf("responseSuccessBody").find(({ key, value }) => get(body, key) === value);
  if (broken) throw new Error(broken.message);
}

/** The test that one of the credential's nodes has for it: a request, or a function. */
function testOfUsers(name) {
  for (const user of usersOf(name)) {
    const loaded = nodeTypes.getByName(user);
    for (const type of Object.values(loaded.nodeVersions ?? [loaded]).reverse()) {
      const { testedBy } = type.description.credentials?.find((use) => use.name === name) ?? {};
      const test =
        typeof testedBy === "string" ? type.methods?.credentialTest?.[testedBy] : testedBy;
      if (test) return test;
    }
  }
  return undefined;
}

/** Throws if the credential does not work. False if its type has no test. */
async function test(job, name) {
  const context = await holderOf(job, name);
  job.credentials.isCredentialUsableByNode = () => true;
  const check = credentialType(name).test ?? testOfUsers(name);
  if (typeof check === "function") {
    const credential = { ...job.node.credentials[name], type: name };
    credential.data = await context.getCredentials(name);
    const result = await check.call(new core.CredentialTestContext(job.additionalData), credential);
    if (result.status !== "OK") throw new Error(result.message);
  } else if (check) {
    await testByRequest(job, context, name, check);
  }
  return check !== undefined;
}

module.exports = { fields, sign, test };
