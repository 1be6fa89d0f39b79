// LangChain, which comes with n8n's AI package. Nothing of it is loaded until a node needs it.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const { HOME, around } = require("../n8n");

const PACKAGE = "@n8n/n8n-nodes-langchain";
const COMMUNITY = path.join(HOME, "community");
const FOLDER = path.join(COMMUNITY, PACKAGE.replace("/", "+"));

/** What n8n lends to community packages, which therefore do not bring it along. */
const LENT = /^(@langchain\/|langchain(\/|$)|@n8n\/ai-(utilities|node-sdk)(\/|$)|openai$)/;

/** A module of LangChain, or any other that the AI package can load. */
const langchain = Module.createRequire(path.join(FOLDER, "package.json"));

/** A module of the AI package's own nodes, which it does not export. */
const aiNodeModule = (name) =>
  langchain(path.join(FOLDER, "node_modules", PACKAGE, "dist", "nodes", name));

const isEmptyStandIn = (file) => path.basename(path.dirname(file)) === "empty";

function ownCopy(resolve) {
  try {
    const file = resolve();
    return isEmptyStandIn(file) ? undefined : file;
  } catch {
    return undefined;
  }
}

function lendToCommunityPackages() {
  around(Module, "_resolveFilename", (resolve, request, parent, ...rest) => {
    const asker = parent?.filename ?? "";
    const usual = () => resolve(request, parent, ...rest);
    const isBorrower = asker.startsWith(COMMUNITY) && !asker.startsWith(FOLDER + path.sep);
    if (!isBorrower || !LENT.test(request)) return usual();
    // The SDK only passes on a part of the utilities.
    const lent = () => langchain.resolve(request.replace("ai-node-sdk", "ai-utilities"));
    const file = ownCopy(usual) ?? ownCopy(lent);
    if (file) return file;
    throw new Error(`It needs ${request}. Add that with \`stepfold nodes install ${PACKAGE}\``);
  });
}

module.exports = { PACKAGE, aiNodeModule, langchain, lendToCommunityPackages };
