// What n8n's contexts expect of their store of credentials. stepfold decides which the node gets.
"use strict";

const { isDeepStrictEqual } = require("node:util");
const { isExpression } = require("./expressions");
const { signingIn } = require("./http");
const { Container, around, flow, installed } = require("./n8n");
const { ask, current, within } = require("./scope");
const { credentialType, usersOf } = require("./types");

const TOKEN = "oauthTokenData";

/** Stored with a credential, though its type does not list them. */
const UNLISTED = [TOKEN, "allowedHttpRequestDomains", "allowedDomains"];

/** Requests that are made so close together share one reading of their credential. */
const KEPT_MS = 1000;

/** An expression that calls something, or reads more than the credential. */
const MAY_VARY = /\(|\bnew\b|\$(?!credentials\b)/;

const parentsOf = (name) =>
  (credentialType(name).extends ?? []).flatMap((parent) => [parent, ...parentsOf(parent)]);

function propertiesOf(name) {
  const type = credentialType(name);
  // Merging keeps one field of each name, and a type may have several, each shown in its own case.
  if (!type.extends) return type.properties;
  const all = [];
  for (const own of [...type.extends.map(propertiesOf), type.properties]) {
    flow.NodeHelpers.mergeNodeProperties(all, own);
  }
  return all;
}

async function renewing(name, work) {
  await ask("beginRenewal", name);
  current().job.credentials.forget(name); // another run may just have renewed it
  try {
    return await work();
  } finally {
    await ask("endRenewal", name);
  }
}

class CredentialsHelper {
  /** By type, the last reading of the credential. */
  #recent = new Map();
  #signatures = new Map();

  getParentTypes = parentsOf;
  getCredentialsProperties = propertiesOf;

  constructor(job) {
    this.job = job;
  }

  /** A package that queues its jobs' callbacks may run one of them in another job's scope. */
  #ask(name, argument) {
    return within({ job: this.job }, () => ask(name, argument));
  }

  isCredentialUsableByNode(name, nodeType) {
    return !credentialType(name).restrictToSupportedNodes || usersOf(name).includes(nodeType);
  }

  async getDecrypted(additionalData, reference, name, mode, executeData, isRaw, place) {
    if (isRaw) return this.#ask("credential", name);
    const recent = this.#recentOf(name);
    const stored = await recent.stored;
    if (recent.fields) return structuredClone(recent.fields);
    const before = this.job.expressions.sandboxed;
    const fields = this.complete(name, structuredClone(stored), place?.itemIndex);
    // Only what the sandbox evaluates can differ from one item to the next.
    if (this.job.expressions.sandboxed === before) recent.fields = structuredClone(fields);
    return fields;
  }

  forget(name) {
    this.#recent.delete(name);
  }

  #recentOf(name) {
    const now = performance.now();
    if (!(now < this.#recent.get(name)?.until)) {
      this.#recent.set(name, { until: now + KEPT_MS, stored: this.#ask("credential", name) });
    }
    return this.#recent.get(name);
  }

  /** With its defaults, and with its expressions evaluated. */
  complete(name, stored, itemIndex) {
    for (const each of [name, ...parentsOf(name)]) this.job.expressions.trust(credentialType(each));
    const fields = flow.NodeHelpers.getNodeParameters(
      propertiesOf(name),
      stored,
      true,
      false,
      null,
      null,
    );
    // A default may read the fields that the operator gave, so those come first.
    const readsOthers = (key) => Number(String(fields[key]).includes("$self"));
    for (const key of Object.keys(fields).sort((a, b) => readsOthers(a) - readsOthers(b))) {
      if (isExpression(fields[key])) fields[key] = this.resolve(fields[key], {}, itemIndex, fields);
    }
    for (const key of UNLISTED) if (key in stored) fields[key] = stored[key];
    return fields;
  }

  resolve(value, variables, itemIndex = 0, self = {}) {
    const { workflow, node } = this.job;
    const place = [null, 0, itemIndex, node.name, [], "internal"];
    return workflow.expression.getParameterValue(
      value,
      ...place,
      variables,
      undefined,
      false,
      self,
    );
  }

  async authenticate(credentials, name, options) {
    const type = credentialType(name);
    if (typeof type.authenticate === "function") {
      return signingIn(() => type.authenticate(credentials, options));
    }
    const text = (value) => (isExpression(value) ? this.#signature(value, credentials) : value);
    for (const [part, added] of Object.entries(type.authenticate?.properties ?? {})) {
      for (const [key, value] of Object.entries(added))
        (options[part] ||= {})[text(key)] = text(value);
    }
    return options;
  }

  /** n8n's evaluator is slow, and most types only put a field into a header. */
  #signature(source, $credentials) {
    const evaluate = () => String(this.resolve(source, { $credentials }) || "");
    if (MAY_VARY.test(source)) return evaluate();
    const key = JSON.stringify([source, $credentials]);
    if (!this.#signatures.has(key)) this.#signatures.set(key, evaluate());
    return this.#signatures.get(key);
  }

  async runPreAuthentication(context, credentials, name) {
    return signingIn(() => credentialType(name).preAuthentication?.call(context, credentials));
  }

  /** For a type that trades its fields for a session, which is kept until it is turned down. */
  async preAuthentication(context, credentials, name, node, hasExpired) {
    const session = credentialType(name).properties.find((each) => each.typeOptions?.expirable);
    if (!session || (credentials[session.name] && !hasExpired)) return undefined;
    return renewing(name, async () => {
      const stored = await this.#ask("credential", name);
      if (stored[session.name] && !isDeepStrictEqual(stored[session.name], credentials[session.name])) {
        return this.complete(name, stored);
      }
      const fresh = await this.runPreAuthentication(context, credentials, name);
      if (fresh?.[session.name] === undefined) return undefined;
      await this.updateCredentials(null, name, fresh);
      return { ...credentials, ...fresh };
    });
  }

  async updateCredentials(reference, name, fields) {
    await this.#ask("updateCredential", { name, fields });
    this.forget(name);
  }

  async updateCredentialsOauthTokenData(reference, name, fields) {
    await this.updateCredentials(reference, name, { [TOKEN]: fields[TOKEN] });
  }
}

/** n8n takes a lock, named by the credential's id, to renew an OAuth2 token. */
function lockThroughStepfold() {
  Container.get(installed("@n8n/backend-common").LockService).setProvider({
    withLease(namespace, id, work) {
      const { credentials } = current().job.node;
      const name = Object.keys(credentials).find((each) => credentials[each].id === id);
      const { signal } = new AbortController();
      return renewing(name, () => within({ renewed: name }, () => work(signal)));
    },
  });
  refreshWithStoredToken();
}

/** n8n sees that another run has renewed a token only if the access token has changed as well. */
function refreshWithStoredToken() {
  const token = installed("@n8n/client-oauth2").ClientOAuth2Token.prototype;
  around(token, "refresh", async function (refresh, options) {
    const { renewed } = current();
    const stored = renewed && (await ask("credential", renewed))[TOKEN];
    const latest = stored?.refreshToken || stored?.refresh_token;
    if (latest) this.refreshToken = this.data.refresh_token = latest;
    return refresh(options);
  });
}

module.exports = { CredentialsHelper, lockThroughStepfold };
