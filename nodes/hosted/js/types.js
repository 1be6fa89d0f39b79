// The node types and credential types of the installed packages, each loaded on first need.
"use strict";

const { core, flow } = require("./n8n");
const { askNow } = require("./scope");

const loaders = new Map();

/** Also finds those that have been installed since the host began. */
async function loadPackages() {
  for (const [name, folder] of Object.entries(askNow("packages"))) {
    if (loaders.has(name)) continue;
    const loader = new core.LazyPackageDirectoryLoader(folder);
    await loader.loadAll();
    loader.types = { nodes: [], credentials: [] }; // many megabytes that only an editor needs
    loaders.set(name, loader);
  }
}

const split = (type) => [type.slice(0, type.lastIndexOf(".")), type.split(".").at(-1)];

const ownerOf = (credential) =>
  [...loaders.values()].find((loader) => Object.hasOwn(loader.known.credentials, credential));

async function prepare(node) {
  const credentials = Object.keys(node.credentials);
  if (!loaders.has(split(node.type)[0]) || !credentials.every(ownerOf)) await loadPackages();
}

const nodeTypes = {
  getByName(type) {
    const [owner, name] = split(type);
    return loaders.get(owner).getNode(name).type;
  },
  getByNameAndVersion: (type, version) =>
    flow.NodeHelpers.getVersionedNodeType(nodeTypes.getByName(type), version),
  getKnownTypes: () => ({}),
};

function credentialType(name) {
  const owner = ownerOf(name);
  if (!owner) throw new Error(`No installed package has the credential type ${name}`);
  return owner.getCredential(name).type;
}

/** The types of the nodes that say they use that credential type. */
function usersOf(name) {
  const owner = ownerOf(name);
  const users = owner?.known.credentials[name].supportedNodes ?? [];
  return users.map((user) => `${owner.packageName}.${user}`);
}

module.exports = { credentialType, nodeTypes, prepare, usersOf };
