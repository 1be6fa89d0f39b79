// Files under Node's permission model, which closes the folders above those that are allowed.
"use strict";

const fs = require("node:fs");
const { dirname } = require("node:path");
const { askNow } = require("./scope");

/** Node's own way looks at each folder on the path, so not even a temporary file could be made. */
function resolveLinksNatively() {
  for (const name of ["realpath", "realpathSync"]) {
    const { native } = fs[name];
    fs[name] = Object.assign(native, { native });
  }
}

/** The path with its links resolved. Throws unless workflows may use it. */
const allowed = (path) => askNow("allowPath", String(path));

const nearestFolder = (path) =>
  fs.existsSync(allowed(path)) ? path : nearestFolder(dirname(path));

const { O_CREAT, O_NOFOLLOW, O_RDONLY, O_TRUNC, O_WRONLY } = fs.constants;

/** In place of n8n's, which go by its own settings, and also look at each folder on the path. */
const FILE_HELPERS = {
  isFilePathBlocked: (path) => !allowed(path),
  resolvePath: async (path) => allowed(path),
  assertNoSymlinkInPath: async (path) => void allowed(path),
  pinDirectory: async () => null,
  /** What is made there is then renamed, so it must be on the target's file system. */
  resolveStagingBaseForTarget: async (path) => nearestFolder(dirname(allowed(path))),

  async ensureParentDirectoryWithoutFollowingSymlinks(path) {
    await fs.promises.mkdir(dirname(allowed(path)), { recursive: true });
  },
  async createReadStream(path) {
    return (await fs.promises.open(allowed(path), O_RDONLY | O_NOFOLLOW)).createReadStream();
  },
  async writeContentToFile(path, content, flags = O_TRUNC) {
    const flag = flags | O_WRONLY | O_CREAT | O_NOFOLLOW;
    await fs.promises.writeFile(allowed(path), content, { flag, encoding: "binary" });
  },
};

module.exports = { FILE_HELPERS, resolveLinksNatively };
