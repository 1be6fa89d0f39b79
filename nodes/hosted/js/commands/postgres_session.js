// Writes to PostgreSQL in such a way that it can say afterwards whether the write was committed.
//
// A write runs in a transaction, as it would anyway. Just before COMMIT, the transaction's id and
// the write's result go on disk as its receipt. So a write without a receipt has had no effect, and
// the server knows what became of one that has.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { statementsOf } = require("./sql");

/** How long a transaction may stay in progress, and how long a server may take to be back. */
const PATIENCE_MS = { "in progress": 60_000, unreachable: 10_000 };
const PAUSE_MS = 100;

/**
 * A server that has crashed, or was promoted or recovered from a backup, may give a lost
 * transaction's id to another. Its statistics then begin anew, which a clean restart leaves alone.
 */
const SERVER = `
  (SELECT system_identifier::text FROM pg_catalog.pg_control_system()) AS server,
  (SELECT extract(epoch FROM stats_reset)::text FROM pg_catalog.pg_stat_bgwriter) AS since`;
const unlessStandby = (value) => `CASE WHEN NOT pg_catalog.pg_is_in_recovery() THEN ${value} END`;
/** A standby gives out no ids, and writes nothing. */
const RECEIPT = `SELECT ${unlessStandby("pg_catalog.txid_current()::text")} AS id, ${SERVER}`;
const PROBE = `SELECT pg_catalog.txid_status(NULL), ${SERVER}`;
const STATUS = `SELECT pg_catalog.txid_status($1) AS status, ${SERVER}`;
/** That fails for an id that the server has not given out. A standby may only lag behind. */
const NOT_GIVEN_OUT = "22023";
const STATUS_IF_NOT_GIVEN_OUT = `SELECT ${unlessStandby("'aborted'")} AS status, ${SERVER}`;

const ENDS_TRANSACTION = /^(commit|end|prepare\s+transaction)\b/;
const MANAGES_TRANSACTION = /^(abort|begin|release|rollback|savepoint|start)\b/;
/** The errors of a statement that cannot run in a transaction, and of a procedure that commits. */
const NEEDS_TO_BE_ALONE = ["25001", "2D000"];
const SYNTAX_ERROR = "42601";

const isRefusal = (error) => !!error.severity && !/^(08|57P)/.test(error.code);
const isLoss = (error) => !isRefusal(error) && error.name !== "QueryResultError";

/** By pool, whether its server can tell what became of a transaction. */
const canTell = new WeakMap();

/** One job's connection, which is made anew if it is lost. */
class Session {
  #connection;

  /** CrateDB and QuestDB only speak PostgreSQL's protocol, and have no transactions. */
  constructor(db, isPostgres) {
    this.db = db;
    this.isPostgres = isPostgres;
  }

  async open() {
    return (this.#connection ??= await this.db.connect());
  }

  release(isLost = false) {
    this.#connection?.done(isLost);
    this.#connection = undefined;
  }

  async #query(method, sql, values) {
    const connection = await this.open();
    try {
      return await connection[method](sql, values);
    } catch (error) {
      if (isLoss(error)) this.release(true);
      throw error;
    }
  }

  async read(method, sql) {
    await this.open();
    return this.#query(method, sql).catch((error) => {
      if (isLoss(error)) return this.#query(method, sql);
      throw error;
    });
  }

  /** Carries out a command. It tries once more if the connection breaks and that is safe. */
  async send(command) {
    let ended = await this.#try(command);
    if (ended.isLost && (command.isHarmless || ended.result === "failed")) {
      ended = await this.#try(command);
    }
    command.sending.result = ended.result;
    if (ended.error) throw ended.error;
    return ended.value;
  }

  async #try(command) {
    const { method, sql, isHarmless } = command;
    try {
      await this.open();
    } catch (error) {
      return { result: "failed", error };
    }
    try {
      if (isHarmless) return await this.#bare(command);
      const statements = statementsOf(sql);
      const isPlain = !statements.some(
        (s) => ENDS_TRANSACTION.test(s) || MANAGES_TRANSACTION.test(s),
      );
      if (method === "script" || !isPlain || !(await this.#canTell())) {
        const commitsMidway = statements.slice(0, -1).some((each) => ENDS_TRANSACTION.test(each));
        const hasParts = method === "script" || (!this.isPostgres && statements.length > 1);
        return await this.#bare(command, commitsMidway || hasParts);
      }
      const ended = await this.#withReceipt(command);
      const mustBeAlone = method === "query" && NEEDS_TO_BE_ALONE.includes(ended.failure?.code);
      return mustBeAlone ? await this.#bare(command, ended.failure.code === "2D000") : ended;
    } catch (error) {
      // Whatever may have committed is caught further in.
      this.release(true);
      return { result: "failed", error, isLost: isLoss(error) };
    }
  }

  /** Old servers, look-alikes such as Redshift, and poolers that forbid transactions cannot. */
  async #canTell() {
    if (this.isPostgres && !canTell.has(this.db)) {
      try {
        for (const sql of ["BEGIN", PROBE, "ROLLBACK"]) await this.#query("any", sql);
        canTell.set(this.db, true);
      } catch (error) {
        if (!error.severity || error.code.startsWith("57P")) throw error;
        canTell.set(this.db, false);
        this.release(true);
      }
    }
    return canTell.get(this.db);
  }

  /** Runs the node's queries. `failure` is the last error, which the node may have made an item. */
  async #work({ work }) {
    const ended = { count: 0 };
    const watched = (method) => async (sql) => {
      // A new connection would be outside the transaction.
      if (ended.isLost) throw ended.failure;
      try {
        return await this.#query(method, sql).then((value) => (ended.count++, value));
      } catch (failure) {
        Object.assign(ended, { failure, isLost: isLoss(failure) });
        throw failure;
      }
    };
    try {
      ended.value = await work(new Proxy({}, { get: (_, method) => watched(method) }));
    } catch (error) {
      ended.error = error;
    }
    return ended;
  }

  async #withReceipt(command) {
    await this.#query("any", "BEGIN");
    const ended = await this.#work(command);
    if (ended.error || ended.isLost || (ended.failure && isRefusal(ended.failure))) {
      await this.#rollBack();
      return { ...ended, result: "failed" };
    }
    const receipt = { ...(await this.#query("one", RECEIPT)), value: ended.value };
    if (receipt.id) await command.sending.keep(receipt);
    try {
      await this.#query("any", "COMMIT");
    } catch (error) {
      const { status } = receipt.id ? await this.lookInto(receipt) : { status: "not arrived" };
      if (status === "not arrived") return { result: "failed", error, isLost: isLoss(error) };
      if (status === "unknown") return { result: "in doubt", error };
    }
    return { result: "succeeded", value: ended.value };
  }

  /** As the node would send it. If it `hasParts`, those before a failure may be committed. */
  async #bare(command, hasParts = false) {
    const { method, isHarmless, sending } = command;
    if (!isHarmless) await sending.keep({});
    if (method === "transaction") await this.#query("any", "BEGIN");
    const ended = await this.#work(command);
    if (method === "transaction" && !ended.error && !ended.isLost) {
      await this.#query("any", "COMMIT").catch((error) =>
        Object.assign(ended, { error, failure: error, isLost: isLoss(error) }),
      );
    }
    if (ended.isLost) return { ...ended, result: "in doubt" };
    if (!ended.failure && !ended.error) return { ...ended, result: "succeeded" };
    await this.#rollBack();
    // The server parses a whole query before it runs any of it.
    const hasBegun =
      ended.count > 0 || (method === "query" && ended.failure?.code !== SYNTAX_ERROR);
    return { ...ended, result: hasParts && hasBegun ? "failed midway" : "failed" };
  }

  /** No transaction may be left open on a connection that goes back to the pool. */
  async #rollBack() {
    if (!this.#connection || !this.isPostgres) return;
    await this.#query("any", "ROLLBACK").catch(() => this.release(true));
  }

  async lookInto(receipt) {
    const began = Date.now();
    let status = receipt.id ? await this.#statusOf(receipt) : "unknown";
    while (Date.now() - began < PATIENCE_MS[status]) {
      await sleep(PAUSE_MS);
      status = await this.#statusOf(receipt);
    }
    return { status: status in PATIENCE_MS ? "unknown" : status, value: receipt.value };
  }

  async #statusOf({ id, server, since }) {
    let found;
    try {
      found = await this.#query("one", STATUS, [id]).catch((error) => {
        if (error.code !== NOT_GIVEN_OUT) throw error;
        return this.#query("one", STATUS_IF_NOT_GIVEN_OUT);
      });
    } catch (error) {
      return isRefusal(error) ? "unknown" : "unreachable";
    }
    if (found.server !== server) return "unknown";
    if (found.status === "aborted") return "not arrived";
    if (found.status === "committed") return found.since === since ? "arrived" : "unknown";
    return found.status ?? "unknown"; // it is null if the transaction is too old
  }
}

module.exports = { Session, isRefusal };
