// The nodes that act on mail, keys, files, shells and directories, item by item.
"use strict";

const { dirname } = require("node:path/posix");
const { installed, nodeModule } = require("../n8n");
const { givenRows } = require("./recorder");

/** These come before the message is sent. */
const SMTP_REFUSALS = ["EAUTH", "EDNS", "EENVELOPE", "ETLS"];

function emailSend(recorder) {
  recorder.record(installed("nodemailer/lib/mailer").prototype, "sendMail", ([mail]) => ({
    target: mail.to,
    nature: "acts",
    isCertain: (error) => !!error.responseCode || SMTP_REFUSALS.includes(error.code),
    standIn: (data) => data ?? {},
  }));
}

const REDIS_WRITES = {
  acts: ["incr", "lPop", "lPush", "publish", "rPop", "rPush"],
  repeatable: ["del", "expire", "hSet", "lSet", "sAdd", "set"],
};

function redis(recorder) {
  const { ClientClosedError, ErrorReply } = installed("redis");
  const isCertain = (error) =>
    [ErrorReply, ClientClosedError, TypeError].some((kind) => error instanceof kind);
  recorder.patch(nodeModule("Redis/utils"), "setupRedisClient", (setUp, ...given) => {
    const client = setUp(...given);
    for (const [nature, methods] of Object.entries(REDIS_WRITES)) {
      const describe = ([key]) => ({ target: key, nature, isCertain, standIn: (data) => data });
      for (const method of methods) recorder.record(client, method, describe);
    }
    return client;
  });
}

const FILE_WRITES = { delete: "acts", put: "repeatable", rename: "acts", rmdir: "acts" };

function fileFacts(method, args) {
  const isLost = ({ code }) => /^(ECONN|EPIPE|ETIMEDOUT|ERR_GENERIC_CLIENT|42[16]$)/.test(code);
  return {
    target: args[method === "put" ? 1 : 0],
    nature: FILE_WRITES[method],
    isCertain: (error) => !!error.code && !isLost(error),
  };
}

/**
 * After some refusals the node makes the folder and tries again. That is done within the command,
 * or a retry would repeat the refused half of an item that has succeeded.
 */
function recordFtp(recorder, client, method) {
  const { createDirectories } = recorder.job.node.parameters.options ?? {};
  const lacksFolder = { put: [553], rename: createDirectories ? [451, 550] : [] }[method];
  recorder.record(client, method, (args, original) => ({
    ...fileFacts(method, args),
    send: (sent) =>
      original(...sent).catch(async (error) => {
        if (!lacksFolder?.includes(error.code)) throw error;
        await client.mkdir(`${dirname(sent[1])}/`, true).catch(() => Promise.reject(error));
        return original(...sent);
      }),
  }));
}

function ftp(recorder) {
  for (const method of Object.keys(FILE_WRITES)) {
    const sftp = installed("ssh2-sftp-client").prototype;
    recorder.record(sftp, method, (args) => fileFacts(method, args));
    // Each of these clients gives itself its methods.
    recorder.define(installed("promise-ftp").prototype, method, {
      set(value) {
        Object.defineProperty(this, method, { value, configurable: true });
        recordFtp(recorder, this, method);
      },
    });
  }
}

function ssh(recorder) {
  const { prototype } = installed("node-ssh").NodeSSH;
  const isCertain = (error) => Number.isInteger(error.code) || /^Not connected/.test(error.message);
  recorder.record(prototype, "execCommand", ([command, options]) => {
    if (!options) return null; // the node asks where the home folder is
    const standIn = (data) => data ?? { code: 0, signal: null, stdout: "", stderr: "" };
    return { target: String(command).match(/\S*/)[0], nature: "acts", isCertain, standIn };
  });
  recorder.record(prototype, "putFile", ([temporary, path], put) => ({
    target: path,
    args: [path],
    nature: "repeatable",
    send: ([sent]) => put(temporary, sent),
    isCertain,
  }));
}

function ldap(recorder) {
  const { Client, ResultCodeError } = installed("ldapts");
  for (const method of ["add", "del", "modify", "modifyDN"]) {
    recorder.record(Client.prototype, method, (args, original) => ({
      target: args[0],
      nature: "acts",
      send: () => original(...args), // a change is an object of the driver's own
      isCertain: (error) => error instanceof ResultCodeError,
    }));
  }
}

const GIT_REPEATS_SAFELY = ["add", "fetch", "pull", "push", "pushTags", "switchBranch"];

/**
 * An item takes several of Git's commands, which make sense only together. There is no connection
 * to keep, so the command is the node's whole work for one item.
 */
async function git(recorder, run) {
  const { context, operation, job } = recorder;
  const inputs = context.getInputData();
  let item;
  recorder.patch(context, "getInputData", () => [inputs[item]]);
  recorder.patch(context, "getNodeParameter", (read, name, _, ...rest) =>
    read(name, ["authentication", "operation"].includes(name) ? 0 : item, ...rest),
  );
  async function send(_, sending) {
    const [items] = await run();
    if (items.some(({ json }) => json.error)) sending.result = "failed";
    return items.map(({ json }) => json);
  }
  const outputs = [];
  for (item of inputs.keys()) {
    const made = await recorder.make({
      method: operation,
      args: [job.node.parameters],
      item,
      nature: GIT_REPEATS_SAFELY.includes(operation) ? "repeatable" : "acts",
      send,
      isCertain: () => true,
      standIn: (data) => givenRows(data ?? { success: true }),
    });
    outputs.push(made.map((json) => ({ json, pairedItem: { item } })));
  }
  return [outputs.flat()];
}

module.exports = { emailSend, ftp, git, ldap, redis, ssh };
