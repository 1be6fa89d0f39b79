// Turns an installed npm package into one script for the sandbox. The script exports a table with
// a function for each name that `require` may be given, such as `dayjs/plugin/utc`. The subpaths
// share their modules, and a module runs only when it is first required.
//
// The build calls `pack` for the packages that are built in, and `stepfold modules install` runs
// this file.
import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join, resolve } from "node:path";
import { argv, stdout } from "node:process";
import { fileURLToPath } from "node:url";

const ENTRY = "<stdin>";
const SCRIPT = /\.([cm]?js|json)$/;
const PACKAGE = /^(?:.*\/)?node_modules\/((?:@[^/]+\/)?[^/]+)/;

/** A package may have several builds. The first that needs nothing of Node's is taken. */
const BUILDS = [
  { platform: "neutral", mainFields: ["main", "module"], conditions: [] },
  { platform: "neutral", mainFields: ["main", "module"], conditions: ["import"] },
  { platform: "browser", conditions: ["worker"] },
  { platform: "browser", conditions: ["worker", "import"] },
];

/** js/code/packages.js lends `__lent` to the script. */
const GLOBALS = {
  self: "globalThis",
  process: "__lent.process",
  "process.env.NODE_ENV": '"production"',
  crypto: "__lent.crypto",
  "globalThis.crypto": "__lent.crypto",
  "self.crypto": "__lent.crypto",
};

class Unfit extends Error {}

const targetsOf = (entry) => (typeof entry === "string" ? [entry] : Object.values(entry ?? {}).flatMap(targetsOf));

/** Whatever may follow the package's name. Not all of them need lead to a module. */
function subpathsOf(folder, { exports }) {
  const files = readdirSync(folder, { recursive: true })
    .map((file) => `./${file}`)
    .filter((file) => SCRIPT.test(file) && !file.includes("/node_modules/"));
  if (!exports) {
    const spellings = (file) => [file, file.replace(/\.js(on)?$/, ""), file.replace(/\/(index\.js|package\.json)$/, "")];
    return files.flatMap(spellings);
  }
  const subpaths = Object.entries(exports).filter(([key]) => key.startsWith("."));
  if (!subpaths.length) return ["."];
  return subpaths.flatMap(([key, entry]) => {
    if (!key.includes("*")) return [key];
    return targetsOf(entry).flatMap((target) => {
      const [before, after = ""] = target.split("*");
      const matching = files.filter((file) => file.startsWith(before) && file.endsWith(after));
      return matching.map((file) => key.replace("*", () => file.slice(before.length, file.length - after.length)));
    });
  });
}

function reasonFor({ text, location }, root) {
  const [folder, owner] = PACKAGE.exec(location.file) ?? ["", location.file];
  const wanted = /^Could not resolve "(.*)"/.exec(text)?.[1];
  if (/\.node"/.test(text) || existsSync(join(root, folder, "binding.gyp"))) return `${owner} has native code`;
  if (!wanted) return `${location.file} cannot be bundled: ${text}`;
  return isBuiltin(wanted) ? `${owner} needs Node's own module "${wanted}"` : `${owner} needs "${wanted}", which is missing`;
}

/** Bundles those of the names that can be, and says of the others why not. */
async function bundle(esbuild, root, names, options) {
  const unresolved = new Set();
  const broken = new Map();
  // An empty file stands in for a broken one, so that the next round shows what depends on it.
  const standIns = {
    name: "stand-ins",
    setup: (build) =>
      build.onLoad({ filter: /./, namespace: "file" }, ({ path }) => {
        if (!path.startsWith(join(root, "node_modules/"))) broken.set(path, `it reads ${path}, which is outside it`);
        return broken.has(path) ? { contents: "module.exports = {}" } : undefined;
      }),
  };
  for (;;) {
    const listed = names.filter((name) => !unresolved.has(name));
    const rows = listed.map((name) => JSON.stringify(name)).map((name) => `${name}: () => require(${name}),`);
    try {
      const { outputFiles, metafile } = await esbuild.build({
        stdin: { contents: `module.exports = {${rows.join("\n")}}`, resolveDir: root },
        absWorkingDir: root,
        bundle: true,
        format: "cjs",
        define: GLOBALS,
        tsconfigRaw: {},
        minifySyntax: true,
        minifyWhitespace: true,
        metafile: true,
        write: false,
        logLevel: "silent",
        plugins: [standIns],
        ...options,
      });
      const reasons = reasonsByName(metafile.inputs, broken, root);
      const fit = listed.filter((name) => !reasons.has(name));
      return { source: outputFiles[0].text, inputs: Object.keys(metafile.inputs), names: fit, reasons };
    } catch (failure) {
      const known = unresolved.size + broken.size;
      for (const error of (failure.errors ?? []).filter((each) => each.location)) {
        const { file, line } = error.location;
        if (file === ENTRY) unresolved.add(listed[line - 1]);
        else if (!broken.has(resolve(root, file))) broken.set(resolve(root, file), reasonFor(error, root));
      }
      if (unresolved.size + broken.size === known) throw new Unfit(failure.message);
    }
  }
}

/** A file is unfit if it is broken, or requires one that is unfit. */
function reasonsByName(inputs, broken, root) {
  const importers = new Map(Object.keys(inputs).map((file) => [file, []]));
  for (const [file, { imports }] of Object.entries(inputs)) {
    for (const { path } of imports) importers.get(path)?.push(file);
  }
  const unfit = new Map([...importers.keys()].map((file) => [file, broken.get(resolve(root, file))]).filter(([, why]) => why));
  for (const [file, reason] of unfit) {
    for (const importer of importers.get(file)) if (!unfit.has(importer)) unfit.set(importer, reason);
  }
  const entries = inputs[ENTRY].imports.filter(({ path }) => unfit.has(path));
  return new Map(entries.map(({ original, path }) => [original, unfit.get(path)]));
}

/** `offered` are those of Node's modules that the sandbox has. `wanted` picks among the subpaths. */
export async function pack(esbuild, folder, name, offered, wanted = /./) {
  const root = dirname(realpathSync(join(folder, "node_modules")));
  const home = join(root, "node_modules", name);
  const manifest = JSON.parse(readFileSync(join(home, "package.json"), "utf8"));
  const spelt = subpathsOf(home, manifest).map((subpath) => name + subpath.slice(1));
  const candidates = [...new Set([name, ...spelt])].filter((each) => wanted.test(each));
  const external = offered.flatMap((module) => [module, `node:${module}`]);
  const builds = BUILDS.map((build) => ({ ...build, external }));

  let refusal;
  // A package with no main module is judged by its subpaths.
  for (const needed of [[name], candidates.filter((each) => !each.endsWith("/package.json") && !each.endsWith("/package"))]) {
    for (const build of builds) {
      const tried = await bundle(esbuild, root, needed, build);
      refusal ??= tried.reasons.values().next().value;
      if (!tried.names.length) continue;
      const { names } = await bundle(esbuild, root, candidates, build);
      const { source, inputs } = await bundle(esbuild, root, names, build);
      return { name, version: String(manifest.version ?? ""), names, source, inputs };
    }
    if (refusal) break;
  }
  throw new Unfit(refusal ?? "it has no JavaScript module");
}

if (realpathSync(argv[1]) === fileURLToPath(import.meta.url)) {
  const [tools, folder, name, ...offered] = argv.slice(2);
  const esbuild = createRequire(join(tools, "package.json"))("esbuild");
  try {
    stdout.write(JSON.stringify({ packed: await pack(esbuild, folder, name, offered) }));
  } catch (error) {
    if (!(error instanceof Unfit)) throw error;
    stdout.write(JSON.stringify({ refusal: error.message }));
  }
}
