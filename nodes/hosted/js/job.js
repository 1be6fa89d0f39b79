// One job: a workflow that holds only the node to run, and what n8n's contexts need around it.
"use strict";

const { beginDrawing } = require("./chance");
const { readColumnsFor } = require("./columns");
const { CredentialsHelper } = require("./credentials");
const { Expressions } = require("./expressions");
const { recorded } = require("./http");
const { toN8n } = require("./items");
const { flow, installed } = require("./n8n");
const { askNow, current, isLive } = require("./scope");
const { fetchInput } = require("./transfers");
const { nodeTypes, prepare } = require("./types");

const { Settings } = installed("luxon");

const MAX_SETTLED = 2000;
const settled = new Map();

/** The node with its defaults, and what it lacks. That is slow to work out, so it is kept. */
function settle(given, description) {
  const key = JSON.stringify(given);
  if (!settled.has(key)) {
    if (settled.size >= MAX_SETTLED) settled.clear();
    const { getNodeParameters, getNodeParametersIssues } = flow.NodeHelpers;
    const { properties } = description;
    const parameters = getNodeParameters(
      properties,
      given.parameters,
      true,
      false,
      given,
      description,
    );
    const node = { ...given, parameters: parameters ?? {} };
    const issues = getNodeParametersIssues(properties, node, description)?.parameters ?? {};
    settled.set(key, JSON.stringify({ node, issues: Object.values(issues).flat() }));
  }
  return JSON.parse(settled.get(key));
}

class Job {
  isOver = false;
  questions = new Set();
  /** By kind, as far as the node has asked for it. */
  staticData = {};
  /** How often its embeddings node has given it vectors for documents. */
  embeddedBatches = 0;
  /** Those to which it may connect by itself, as far as it has asked. */
  allowedAddresses = new Set();
  /** Why it could not reach its service, in case its client does not say. */
  connectionError;
  /** What the node wants done once it has finished. */
  closers = [];

  constructor(number, order) {
    this.number = number;
    this.order = order;
  }

  /** `standIn` is a node type to use instead of the node's own. */
  async load(standIn) {
    const { node, workflow, runId, baseUrl } = this.order;
    const inputs = await Promise.all(this.order.inputs.map((given, at) => given ?? fetchInput(at)));
    await prepare(node);
    this.type = standIn ?? nodeTypes.getByNameAndVersion(node.type, node.typeVersion);
    ({ node: this.node, issues: this.issues } = settle(node, this.type.description));

    const types = { ...nodeTypes, getByNameAndVersion: () => this.type };
    this.workflow = new flow.Workflow({
      ...workflow,
      nodes: [],
      connections: {},
      nodeTypes: types,
    });
    this.workflow.nodes[node.name] = this.node;
    this.workflow.getStaticData = (kind) => (this.staticData[kind] ??= askNow("staticData", kind));
    Settings.defaultZone = this.workflow.timezone;
    readColumnsFor(this);

    this.inputs = inputs.map((items, input) => items.map((item, at) => toN8n(item, at, input)));
    this.expressions = new Expressions(this.workflow, node.parameters, inputs[0].length);
    // A parameter's default may read the run's data, which only the sandbox has.
    this.expressions.trust(this.type.description, "default");

    this.credentials = new CredentialsHelper(this);
    this.additionalData = {
      credentialsHelper: this.credentials,
      executionId: runId,
      instanceBaseUrl: `${baseUrl}/`,
      webhookBaseUrl: `${baseUrl}/webhook`,
      variables: {},
    };
    beginDrawing(this);
  }

  /** One of n8n's kinds of context for the node. All begin with the same arguments. */
  context(Kind, ...more) {
    const { workflow, node, additionalData, order } = this;
    return recorded(new Kind(workflow, node, additionalData, order.mode, ...more));
  }

  /** One for a node that has items. That of a sub-node also takes its kind of connection. */
  contextWithItems(Kind, ...connection) {
    const { node, inputs, order, closers } = this;
    const data = { main: inputs };
    return this.context(
      ...[Kind, flow.createEmptyRunExecutionData(), order.runIndex, inputs[0], data, ...connection],
      ...[{ node, data, source: { main: order.sources } }, closers, new AbortController().signal],
    );
  }

  /** The node's own method. Those of n8n's newer class take their context as an argument. */
  call(method, context) {
    const { type } = this;
    return type instanceof flow.Node ? type[method](context) : type[method].call(context);
  }

  requireParameters() {
    if (this.issues.length > 0) throw new Error(this.issues.join(" "));
  }
}

/** Luxon has one default zone for the whole process, and each job needs that of its workflow. */
function keepZonesApart() {
  const { get, set } = Object.getOwnPropertyDescriptor(Settings, "defaultZone");
  Object.defineProperty(Settings, "defaultZone", {
    get: () => (isLive() && current().job.zone) || get(),
    set(zone) {
      set(zone);
      if (isLive()) current().job.zone = get();
    },
  });
}

module.exports = { Job, keepZonesApart };
