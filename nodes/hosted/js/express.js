// As much of Express's request and response as nodes use.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { Readable } = require("node:stream");

class Request extends Readable {
  #folder;

  constructor({ rawBody, url, body, files, ...facts }) {
    super();
    const { pathname, search } = new URL(url);
    Object.assign(this, facts, { path: pathname, url: pathname + search });
    this.originalUrl = this.url;
    this.contentType = this.header("content-type")?.split(";")[0].trim();
    this.rawBody = Buffer.from(rawBody, "base64");
    this.body = files ? { data: body, files: this.#saved(files) } : (body ?? {});
  }

  /** Nodes expect them on disk, and a list only for a name that is given several times. */
  #saved(files) {
    let count = 0;
    const save = ({ name, mime_type: mimetype, data }) => {
      this.#folder ??= fs.mkdtempSync(path.join(os.tmpdir(), "upload-"));
      const [newFilename, bytes] = [String(++count), Buffer.from(data, "base64")];
      const filepath = path.join(this.#folder, newFilename);
      fs.writeFileSync(filepath, bytes);
      return { filepath, newFilename, originalFilename: name, mimetype, size: bytes.length };
    };
    const saveAll = (uploads) => (uploads.length === 1 ? save(uploads[0]) : uploads.map(save));
    return Object.fromEntries(Object.entries(files).map(([name, all]) => [name, saveAll(all)]));
  }

  removeFiles() {
    if (this.#folder) fs.rmSync(this.#folder, { recursive: true, force: true });
  }

  _read() {
    this.push(this.rawBody);
    this.push(null);
  }
  async readRawBody() {}
  header(name) {
    return this.headers[name.toLowerCase()];
  }
  get(name) {
    return this.header(name);
  }
}

class Reply {
  statusCode = 200;
  headers = {};

  status(code) {
    return Object.assign(this, { statusCode: code });
  }
  sendStatus(code) {
    return this.status(code);
  }
  set(name, value) {
    for (const [key, each] of Object.entries(typeof name === "string" ? { [name]: value } : name)) {
      this.headers[key.toLowerCase()] = String(each);
    }
    return this;
  }
  setHeader(name, value) {
    return this.set(name, value);
  }
  writeHead(code, headers = {}) {
    return this.status(code).set(headers);
  }
  type(type) {
    return this.set("content-type", type === "text" ? "text/plain" : type);
  }
  send(body) {
    this.body = Buffer.isBuffer(body) ? body.toString() : (body ?? this.body);
    return this;
  }
  json(body) {
    return this.type("application/json").send(JSON.stringify(body));
  }
  end(body) {
    return this.send(body);
  }
}

module.exports = { Reply, Request };
