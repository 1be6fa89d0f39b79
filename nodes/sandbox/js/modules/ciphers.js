"use strict";
// The crypto module's AES. The library takes a message whole, so `update` gathers it and `final`
// gives all of the result. Joined in order, the pieces are what Node gives.

const { Buffer } = require("./buffer");
const { bytesOf, output } = require("./bytes");

const AES = /^aes-?(?<bits>128|192|256)(?:-(?<mode>cbc|ctr|ecb|gcm))?$/i;
const TAG_BYTES = 16;

class Cipher {
  #mode;
  #key;
  #iv;
  #padding = true;
  #pieces = [];
  #associated = [];

  constructor(algorithm, key, iv) {
    const { bits, mode = "cbc" } = AES.exec(algorithm)?.groups ?? {};
    if (!bits) throw new Error(`The cipher ${algorithm} is not supported`);
    this.#mode = mode.toLowerCase();
    this.#key = bytesOf(key);
    this.#iv = bytesOf(iv ?? "");
    if (this.#key.length * 8 !== Number(bits)) {
      throw new RangeError(`${algorithm} needs a key of ${bits / 8} bytes`);
    }
  }

  get authenticated() {
    return this.#mode === "gcm";
  }

  setAutoPadding(padding = true) {
    this.#padding = padding;
    return this;
  }

  setAAD(data) {
    this.#associated.push(bytesOf(data));
    return this;
  }

  update(data, inputEncoding, outputEncoding) {
    this.#pieces.push(bytesOf(data, inputEncoding));
    return output([], outputEncoding);
  }

  /** Runs `encrypt` or `decrypt` over all that was gathered. */
  finish(direction, ...rest) {
    if (!this.#pieces) throw new Error("The cipher has already given its result");
    const message = Uint8Array.from(Buffer.concat([...this.#pieces, ...rest]));
    this.#pieces = null;
    const aes = require("noble-aes");
    const padding = { disablePadding: !this.#padding };
    const modes = {
      cbc: () => aes.cbc(this.#key, this.#iv, padding),
      ctr: () => aes.ctr(this.#key, this.#iv),
      ecb: () => aes.ecb(this.#key, padding),
      gcm: () => aes.gcm(this.#key, this.#iv, Buffer.concat(this.#associated)),
    };
    return modes[this.#mode]()[direction](message);
  }
}

class Encipher extends Cipher {
  #tag;

  final(encoding) {
    const sealed = this.finish("encrypt");
    if (!this.authenticated) return output(sealed, encoding);
    this.#tag = sealed.subarray(-TAG_BYTES);
    return output(sealed.subarray(0, -TAG_BYTES), encoding);
  }

  getAuthTag() {
    if (!this.#tag) throw new Error("There is a tag only in GCM mode, after final()");
    return output(this.#tag);
  }
}

class Decipher extends Cipher {
  #tag;

  setAuthTag(tag, encoding) {
    this.#tag = bytesOf(tag, encoding);
    return this;
  }

  final(encoding) {
    if (!this.authenticated) return output(this.finish("decrypt"), encoding);
    if (this.#tag?.length !== TAG_BYTES) throw new Error(`GCM needs a tag of ${TAG_BYTES} bytes`);
    return output(this.finish("decrypt", this.#tag), encoding);
  }
}

module.exports = {
  createCipheriv: (algorithm, key, iv) => new Encipher(algorithm, key, iv),
  createDecipheriv: (algorithm, key, iv) => new Decipher(algorithm, key, iv),
};
