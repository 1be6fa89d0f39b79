// Run by bundle.py: writes each `vendor` entry of package.json as one file, with its licences.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { builtinModules } from "node:module";
import { join } from "node:path";
import { argv } from "node:process";
import * as esbuild from "esbuild";
import mime from "mime-types";
import { pack } from "./pack.mjs";

const target = argv[2];
const { vendor, vendorGlobals, vendorPackages } = JSON.parse(readFileSync("package.json", "utf8"));

const { metafile } = await esbuild.build({
  entryPoints: vendor,
  outdir: target,
  bundle: true,
  format: "cjs",
  define: { "process.env.LOG_PERF": "false" }, // node-html-markdown reads it, and there is no process.
  minifySyntax: true,
  minifyWhitespace: true,
  metafile: true,
  logOverride: { "empty-import-meta": "silent" }, // PDF.js reads it only under Node.js.
});

for (const [name, globals] of Object.entries(vendorGlobals)) {
  const file = join(target, `${name}.js`);
  const lent = `const { ${globals} } = require("modules/browser");`;
  writeFileSync(file, `${lent}\n${readFileSync(file, "utf8")}`);
}

// Python reads this one: see nodes/sdk/attachments.py.
const mimeTables = { types: mime.types, extensions: mime.extensions };
writeFileSync(join(target, "mime-types.json"), JSON.stringify(mimeTables));

// The packages that Code may require, each with a pattern for its subpaths: see packages.py.
const packages = {};
const packedInputs = [];
mkdirSync(join(target, "packages"), { recursive: true });
for (const [name, subpaths] of Object.entries(vendorPackages)) {
  const { source, inputs, ...described } = await pack(esbuild, ".", name, [], new RegExp(subpaths));
  writeFileSync(join(target, "packages", `${name}.js`), source);
  packages[name] = described;
  packedInputs.push(...inputs);
}
writeFileSync(join(target, "packages", "index.json"), JSON.stringify(packages));
writeFileSync(join(target, "node.json"), JSON.stringify(builtinModules));

const PACKAGE = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/;
const inputs = [...Object.keys(metafile.inputs), ...packedInputs, "node_modules/mime-types", "node_modules/mime-db"];
const used = inputs.map((input) => PACKAGE.exec(input));
for (const [folder, name] of used.filter(Boolean)) {
  const licences = join(target, "licences", name);
  mkdirSync(licences, { recursive: true });
  const texts = readdirSync(folder).filter((each) => /^(licen[cs]e|notice)/i.test(each));
  // A package without the text still names its licence and its author.
  for (const file of texts.length ? texts : ["package.json"]) {
    copyFileSync(join(folder, file), join(licences, file));
  }
}
