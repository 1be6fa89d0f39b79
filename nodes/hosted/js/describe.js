// describe.js PACKAGE FILE: writes the index that ../index.py reads.
"use strict";

const { createHash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");
const { lendToCommunityPackages } = require("./ai/langchain");
const { HOME, core, flow } = require("./n8n");

const DECIDING = ["resource", "operation", "mode", "agent"];

/** The rules of `displayOptions` that name parameters. Null if this version never shows it. */
function conditions({ name, displayOptions = {} }, description, typeVersion) {
  const rules = { name };
  for (const side of ["show", "hide"]) {
    const fixed = {};
    rules[side] = {};
    for (const [key, listed] of Object.entries(displayOptions[side] ?? {})) {
      if (key === "@version" || key === "@feature") fixed[key] = listed;
      else if (!key.startsWith("@")) rules[side][key.replace(/^\//, "")] = listed;
    }
    const probe = { displayOptions: { [side]: fixed } };
    if (!flow.NodeHelpers.displayParameter({}, probe, { typeVersion }, description)) return null;
  }
  return rules;
}

/** Some packages write a fixed list as an expression. */
function listOf(ports) {
  const [, source] = /^=\s*\{\{([^$]*)\}\}\s*$/.exec(ports) ?? [];
  try {
    return source ? vm.runInNewContext(source) : ports;
  } catch {
    return ports;
  }
}

/** The kind of each port. Of an expression that reads the parameters, the kinds that it names. */
function portsOf(given) {
  const ports = typeof given === "string" ? listOf(given) : given;
  if (Array.isArray(ports)) return ports.map((port) => port.type ?? port);
  const named = [...new Set(String(ports).match(/\bai_[a-zA-Z]+|(?<=["'`])main(?=["'`])/g))];
  // Such an expression chooses the sub-nodes. Any other decides how many ports there are for items.
  return named.some((kind) => kind !== "main") ? named : null;
}

const portCount = (given) => portsOf(given)?.filter((kind) => kind === "main").length ?? null;

const suppliesOf = ({ outputs }) => portsOf(outputs)?.filter((kind) => kind !== "main") ?? [];

function kindOf(description) {
  if (description.polling) return "poll";
  if (description.webhooks?.some((hook) => !hook.restartWebhook)) return "webhook";
  if (suppliesOf(description).length > 0) return "supplier";
  return portCount(description.inputs) === 0 ? "connection" : "action";
}

/** Whether n8n's editor complains of a parameter that the file leaves out. */
function mustBeFilledIn(property) {
  if (!property.required) return false;
  const shown = { ...property, displayOptions: undefined };
  const values = { [property.name]: property.default };
  const issues = flow.NodeHelpers.getParameterIssues(shown, values, "", { typeVersion: 1 }, null);
  const complaints = issues.parameters?.[property.name] ?? [];
  return complaints.some((text) => text.endsWith(" is required."));
}

function describeVersion(description, version) {
  const applying = (all, more) =>
    (all ?? []).flatMap((each) => {
      const rules = conditions(each, description, version);
      return rules ? [{ ...rules, ...more(each) }] : [];
    });
  const credentials = applying(description.credentials, ({ required }) => ({ required }));
  const parameters = applying(description.properties, (property) => ({
    default: property.default,
    options: property.type === "options" ? property.options?.map(({ value }) => value) : null,
  }));

  const required = applying(description.properties?.filter(mustBeFilledIn), () => ({}));

  const named = ({ show, hide }) => Object.keys({ ...show, ...hide });
  const deciding = new Set([...DECIDING, ...[...credentials, ...required].flatMap(named)]);
  for (const name of deciding) {
    const dependencies = parameters.filter((each) => each.name === name).flatMap(named);
    for (const each of dependencies) deciding.add(each);
  }
  return {
    title: description.displayName,
    kind: kindOf(description),
    inputs: portCount(description.inputs),
    outputs: portCount(description.outputs),
    choices: parameters.filter(({ name }) => deciding.has(name)),
    credentials,
    required,
    webhooks: (description.webhooks ?? []).map((hook) => ({
      name: hook.name,
      method: hook.httpMethod,
      path: hook.path,
      resumes: hook.restartWebhook,
    })),
    supplies: suppliesOf(description),
  };
}

function describeCredential(type, known) {
  const lineage = (each) => [each, ...(each.extends ?? []).flatMap((name) => parentOf(name))];
  const parentOf = (name) => (known.has(name) ? lineage(known.get(name)) : []);
  const types = lineage(type);
  const lists = types.flatMap((each) => each.properties).filter((each) => each.type === "options");
  return {
    parents: types.slice(1).map(({ name }) => name),
    signs: types.some(({ name, authenticate }) => authenticate || /^oAuth[12]Api$/.test(name)),
    options: lists.flatMap((list) => list.options ?? []).map(({ value }) => String(value)),
  };
}

async function typesIn(folder) {
  const loader = new core.LazyPackageDirectoryLoader(folder);
  await loader.loadAll();
  return { ...loader.types, manifest: loader.packageJson };
}

async function describe(folder) {
  const own = await typesIn(folder);
  const base = await typesIn(path.join(HOME, "node_modules", "n8n-nodes-base"));
  const known = new Map([...base.credentials, ...own.credentials].map((each) => [each.name, each]));
  const nodes = {};
  for (const description of own.nodes) {
    nodes[description.name] ??= {};
    for (const version of [description.version].flat()) {
      nodes[description.name][version] = describeVersion(description, version);
    }
  }
  if (own.nodes.length + own.credentials.length === 0) throw new Error("it has no nodes");
  return {
    name: own.manifest.name,
    version: own.manifest.version,
    described_by: createHash("sha256").update(fs.readFileSync(__filename)).digest("hex"),
    has_dependencies: Object.keys(own.manifest.dependencies ?? {}).length > 0,
    nodes,
    credentials: Object.fromEntries(
      own.credentials.map((type) => [type.name, describeCredential(type, known)]),
    ),
  };
}

lendToCommunityPackages();
const [folder, file] = process.argv.slice(2);
describe(folder).then(
  (index) => {
    fs.writeFileSync(file, JSON.stringify(index));
    process.exit(0);
  },
  (error) => {
    console.error(error.message.split("\n")[0]);
    process.exit(1);
  },
);
