// The npm packages that code may require, each a script made by pack.mjs.
//
// A package keeps state where no check can see it, such as moment's default locale. So each node
// gets its own copy, and only the compiled script is kept from one node to the next.
"use strict";

const { ask } = require("../sandbox/host");
const { compileLibrary } = require("../values/rewriter");

/** By the package's name: its digest, which changes when the operator replaces it, and its script. */
const compiled = new Map();

function scriptOf(name, digest) {
  if (compiled.get(name)?.digest !== digest) {
    const text = `(function (module, require, __lent) {${ask("packageSource", name)}\n})`;
    compiled.set(name, { digest, script: compileLibrary(text) });
  }
  return compiled.get(name).script;
}

/** The `require` of one node. `builtIn` gives a module of the sandbox's own, or undefined. */
function makeRequire(builtIn) {
  const tables = new Map();
  const owners = new Map();

  function tableOf({ name, digest }) {
    if (!tables.has(name)) {
      const module = {};
      // What is left to `require` was not known when bundling, as with moment's "./locale/" + name.
      const late = (wanted) => requireModule(String(wanted).replace(/^\.(?=\/)/, name));
      const { crypto, process } = require("../modules/browser");
      scriptOf(name, digest)(module, late, { crypto, process });
      tables.set(name, module.exports);
    }
    return tables.get(name);
  }

  function requireModule(given) {
    const wanted = String(given).replace(/^node:/, "");
    const module = builtIn(wanted);
    if (module) return module;
    if (!owners.has(wanted)) owners.set(wanted, ask("package", wanted));
    const owner = owners.get(wanted);
    if (owner.missing) throw Object.assign(new Error(owner.missing), { code: "MODULE_NOT_FOUND" });
    return tableOf(owner)[wanted]();
  }

  return requireModule;
}

module.exports = { makeRequire };
