"use strict";
// The crypto module's hashes, and what is built on them.

const { bytesOf, output } = require("./bytes");

/** Each hash's library, and its name there. */
const HASHES = new Map([
  ["md5", ["noble-legacy", "md5"]],
  ["sha1", ["noble-legacy", "sha1"]],
  ["ripemd160", ["noble-legacy", "ripemd160"]],
  ...["sha224", "sha256", "sha384", "sha512", "sha512-224", "sha512-256"].map((name) => [
    name,
    ["noble-sha2", name.replace("-", "_")],
  ]),
  ...["sha3-224", "sha3-256", "sha3-384", "sha3-512"].map((name) => [
    name,
    ["noble-sha3", name.replace("-", "_")],
  ]),
]);

function hashNamed(algorithm) {
  const name = String(algorithm).toLowerCase().replace(/^rsa-/, "").replace(/^sha-/, "sha");
  if (!HASHES.has(name)) throw new Error(`The hash ${algorithm} is not supported`);
  const [library, member] = HASHES.get(name);
  return require(library)[member];
}

class Hash {
  #state;

  constructor(state) {
    this.#state = state;
  }

  update(data, encoding) {
    this.#state.update(bytesOf(data, encoding));
    return this;
  }

  copy() {
    return new Hash(this.#state.clone());
  }

  digest(encoding) {
    return output(this.#state.digest(), encoding);
  }
}

const createHash = (algorithm) => new Hash(hashNamed(algorithm).create());

function createHmac(algorithm, key) {
  return new Hash(require("noble-hmac").hmac.create(hashNamed(algorithm), bytesOf(key)));
}

function pbkdf2Sync(password, salt, iterations, length, algorithm) {
  const { pbkdf2 } = require("noble-pbkdf2");
  const options = { c: iterations, dkLen: length };
  return output(pbkdf2(hashNamed(algorithm), bytesOf(password), bytesOf(salt), options));
}

function scryptSync(password, salt, length, options = {}) {
  const { cost = 16384, blockSize = 8, parallelization = 1 } = options;
  const { N = cost, r = blockSize, p = parallelization } = options;
  const { scrypt } = require("noble-scrypt");
  return output(scrypt(bytesOf(password), bytesOf(salt), { N, r, p, dkLen: length }));
}

module.exports = {
  createHash,
  createHmac,
  getHashes: () => [...HASHES.keys()],
  hash: (algorithm, data, encoding = "hex") => createHash(algorithm).update(data).digest(encoding),
  pbkdf2Sync,
  scryptSync,
};
