// The MySQL node. MySQL cannot say what became of a transaction.
"use strict";

const { nodeModule } = require("../n8n");
const { givenRows } = require("./recorder");
const { isScript, natureOf, statementsOf, targetOf, verbOf } = require("./sql");

/** The server says these as it hangs up, whatever became of the statement. */
const HANGING_UP = [1053, 1152, 1927];

const isCertain = (error) =>
  error.sqlState ? !HANGING_UP.includes(error.errno) : /in closed state/.test(error.message);

/** The flag that the server sets on each result of a batch but the last. */
const MORE_RESULTS = 8;

const CHANGE_NOTHING = ["explain", "lock", "select", "set", "show", "unlock", "use"];

/** Whether those statements have left a change behind. */
function haveWritten(statements) {
  let [isInTransaction, isPending] = [false, false];
  for (const verb of statements.map(verbOf)) {
    if (verb === "begin" || verb === "start") isInTransaction = true;
    else if (verb === "rollback") [isInTransaction, isPending] = [false, false];
    else if (verb === "commit") isInTransaction = false;
    else isPending ||= !CHANGE_NOTHING.includes(verb);
    if (isPending && !isInTransaction) return true;
  }
  return false;
}

/** One connection, which the node takes for its pool too. It notes how far a command has come. */
class Session {
  #done = [];
  #failure;

  constructor(recorder, connection) {
    this.recorder = recorder;
    this.connection = connection;
    this.forNode = {
      beginTransaction: () => this.query("START TRANSACTION"),
      commit: () => this.query("COMMIT"),
      format: (...given) => connection.format(...given),
      getConnection: async () => this.forNode,
      query: (sql) => this.query(sql),
      release() {},
      rollback: () => this.query("ROLLBACK"),
    };
  }

  /** Only the driver's interface with callbacks tells how many statements ran before an error. */
  query(sql) {
    return new Promise((resolve, reject) => {
      const sent = this.connection.connection.query(sql, (error, rows, fields) => {
        const count = error ? (sent?._resultIndex ?? 0) : undefined;
        this.#done.push(statementsOf(sql, "mysql").slice(0, count));
        if (!error) return resolve([rows, fields]);
        if (!this.#failure || isCertain(this.#failure)) this.#failure = error;
        reject(error);
      });
    });
  }

  /** `work` sends `args`, which come to that SQL. It may turn an error into an item. */
  make({ sql, count, work, ...facts }) {
    const nature = natureOf(this.recorder.operation, sql, count);
    const send = async (args, sending) => {
      [this.#done, this.#failure] = [[], undefined];
      try {
        return await work(args);
      } finally {
        if (this.#failure) sending.result = this.#resultOfFailure(nature);
      }
    };
    const target = targetOf(sql);
    return this.recorder.make({ method: "query", target, nature, send, isCertain, ...facts });
  }

  #resultOfFailure(nature) {
    if (!isCertain(this.#failure)) return "in doubt";
    return nature !== "repeatable" && haveWritten(this.#done.flat()) ? "failed midway" : "failed";
  }

  /** Gives the result of each statement, and whether there were several. */
  send(sql, item, count) {
    const work = async ([sent]) => {
      const [rows, fields] = await this.query(sent);
      const isSeveral = !!fields && (fields[0] === undefined || Array.isArray(fields[0]));
      return { results: isSeveral ? rows : [rows], isSeveral };
    };
    const standIn = (data) => ({ results: [data == null ? {} : givenRows(data)] });
    return this.make({ sql, args: [sql], item, count, work, standIn });
  }
}

const asDriverGives = ({ results, isSeveral }) => [isSeveral ? results : results[0]];

/** The node joins its items' queries, but each commits by itself. So each is a command. */
async function sendApart(session, queries, texts, joined) {
  const results = [];
  for (const [at, text] of texts.entries()) {
    try {
      const sent = await session.send(text.trim().replace(/;$/, ""), queries[at].itemIndex, 1);
      const last = sent.results.at(-1);
      if (at < texts.length - 1 && "serverStatus" in last) last.serverStatus |= MORE_RESULTS;
      results.push(sent.results);
    } catch (error) {
      throw Object.assign(error, error.sql && { sql: joined });
    }
  }
  return [results.flat()];
}

/** `runOn(pool, queries)` is the node's own way to run them, and gives its items. */
async function runQueries(session, mode, queries, runOn) {
  const { operation, itemCount } = session.recorder;
  const texts = queries.map(({ query, values }) => session.connection.format(query, values));
  const isWhole = isScript(texts, "mysql");

  if (mode === "single") {
    const isApart = texts.length > 1 && !isWhole;
    const query = async (sql) =>
      isApart && natureOf(operation, sql, itemCount) === "acts in bulk"
        ? sendApart(session, queries, texts, sql)
        : asDriverGives(await session.send(sql, 0, itemCount));
    return runOn({ ...session.forNode, query }, queries);
  }

  const make = (some, sql) =>
    session.make({
      sql,
      args: some,
      item: some[0].itemIndex,
      count: some.length,
      work: (sent) => runOn(session.forNode, sent),
      standIn: (data) =>
        some.map(({ itemIndex: item }, at) => ({
          json: givenRows(data)[at] ?? { success: true },
          pairedItem: { item },
        })),
    });
  if (mode === "transaction" || isWhole) return make(queries, texts.join(";"));
  const items = [];
  for (const [at, query] of queries.entries()) items.push(await make([query], texts[at]));
  return items.flat();
}

function recordVersion2(recorder) {
  const utils = nodeModule("MySql/v2/helpers/utils");
  recorder.patch(utils, "configureQueryRunner", (runnerFor, options, pool) => async (queries) => {
    const runOn = (on, some) => runnerFor(options, on)(some);
    if (queries.length === 0) return [];
    let connection;
    try {
      connection = await pool.getConnection();
    } catch (error) {
      return runOn({ getConnection: () => Promise.reject(error) }, queries);
    }
    try {
      const session = new Session(recorder, connection);
      return await runQueries(session, options.queryBatching || "single", queries, runOn);
    } finally {
      connection.release();
    }
  });
}

function recordVersion1(recorder) {
  const functions = nodeModule("MySql/v1/GenericFunctions");
  recorder.patch(functions, "createConnection", async (connect, credentials) => {
    const connection = await connect(credentials);
    const session = new Session(recorder, connection);
    const count = recorder.operation === "insert" ? recorder.itemCount : 1;
    recorder.patch(connection, "query", (_, query, values) =>
      session.send(connection.format(query, values), recorder.nextItem(), count).then(asDriverGives),
    );
    recorder.postpone(connection, "end");
    return connection;
  });
}

function mySql(recorder) {
  (recorder.job.node.typeVersion < 2 ? recordVersion1 : recordVersion2)(recorder);
}

module.exports = { isCertain, mySql };
