// Loads the installed packages of n8n, and sets them up to run without the rest of it.
"use strict";

const { randomBytes } = require("node:crypto");
const { createRequire } = require("node:module");
const path = require("node:path");

const HOME = process.env.STEPFOLD_PACKAGES;

process.env.N8N_LOG_LEVEL = "silent";
// stepfold's own permissions decide which files a node may use.
process.env.N8N_RESTRICT_FILE_ACCESS_TO = "";

const installed = createRequire(path.join(HOME, "package.json"));
const core = installed("n8n-core");
const { Container } = installed("@n8n/di");

// The real one would make a settings file with an encryption key.
Container.set(core.InstanceSettings, {
  instanceId: "stepfold",
  hmacSignatureSecret: randomBytes(32).toString("hex"),
  n8nFolder: path.join(process.env.HOME, ".n8n"),
  staticCacheDir: path.join(process.env.HOME, ".n8n"),
});

/** A module of n8n's own nodes, which their package does not export. */
const nodeModule = (name) =>
  installed(path.join(HOME, "node_modules", "n8n-nodes-base", "dist", "nodes", name));

/** A method that calls `replacement` with the original, bound to its `this`, and the arguments. */
const wrapped = (original, replacement) =>
  function (...given) {
    return replacement.call(this, original.bind(this), ...given);
  };

/** Changes a method of those packages, or of Node's, for as long as the host lives. */
function around(object, name, replacement) {
  object[name] = wrapped(object[name], replacement);
}

const flow = installed("n8n-workflow");

module.exports = { HOME, around, wrapped, installed, nodeModule, core, Container, flow };
