// Microsoft SQL, Oracle and Snowflake, none of which is asked what became of a write.
"use strict";

const { installed, nodeModule } = require("../n8n");
const { givenRows } = require("./recorder");
const { natureOf, targetOf } = require("./sql");

const factsOf = (recorder, sql, count) => ({
  target: targetOf(sql),
  nature: natureOf(recorder.operation, sql, count),
});

/** An insert goes in chunks, each of which is a command that succeeds or fails as a whole. */
function microsoftSql(recorder) {
  const { ConnectionPool, Request } = installed("mssql");
  const { operation, itemCount } = recorder;
  recorder.record(Request.prototype, "query", function ([sql], query) {
    const inputs = Object.values(this.parameters);
    return {
      ...factsOf(recorder, sql, operation === "insert" ? itemCount : 1),
      item: { executeQuery: undefined, update: recorder.nextItem(), insert: 0, delete: 0 }[operation],
      args: [sql, inputs.map((input) => input.value)],
      async send([sent, values]) {
        inputs.forEach((input, at) => (input.value = values[at]));
        const { recordsets, rowsAffected } = await query(sent);
        return { recordsets, rowsAffected };
      },
      isCertain: (error) => ["EREQUEST", "EPARAM", "ELOGIN", "ENOTOPEN"].includes(error.code),
      standIn: (data) => ({ recordsets: [givenRows(data)], rowsAffected: [] }),
    };
  });
  recorder.postpone(ConnectionPool.prototype, "close");
}

/** The session has ended, the connection is lost, or the server is going down. */
const ORACLE_HANGS_UP = [28, 1012, 1089, 1092, 3113, 3114, 3135, 3156];

const oracleHasRefused = ({ errorNum, code }) =>
  errorNum ? !ORACLE_HANGS_UP.includes(errorNum) : /^NJS-0(?!03|40)/.test(code);

/** A pool whose connections are changed by `change`. */
const changedPool = (pool, change) => ({
  async getConnection() {
    const connection = await pool.getConnection();
    change(connection);
    return connection;
  },
});

function recordOracleStatements(recorder, connection) {
  for (const method of ["execute", "executeMany"]) {
    recorder.record(connection, method, ([sql, binds, options], execute) => ({
      ...factsOf(recorder, sql, method === "execute" ? 1 : binds.length),
      item: recorder.nextItem(),
      args: [sql, binds],
      // Binds name the driver's types, which cannot be made again from the log.
      async send(_, sending) {
        const { rows, outBinds, rowsAffected, batchErrors } = await execute(sql, binds, options);
        if (batchErrors) sending.result = "failed"; // the driver then commits none of the rows
        return { rows, outBinds, rowsAffected, batchErrors };
      },
      isCertain: oracleHasRefused,
      standIn: (data) => ({ rows: givenRows(data) }),
    }));
  }
}

/** `runOn(pool)` is the node's own way to run the transaction, and gives its items. */
function recordOracleTransaction(recorder, pool, queries, runOn) {
  const sql = queries.map(({ query }) => query).join(";");
  function send(_, sending) {
    sending.result = "failed"; // nothing lasts before the commit
    const commit = async (original) => {
      sending.result = undefined;
      await original();
    };
    return runOn(changedPool(pool, (connection) => recorder.patch(connection, "commit", commit)));
  }
  return recorder.make({
    ...factsOf(recorder, sql, queries.length),
    method: "transaction",
    item: 0,
    args: queries,
    send,
    isCertain: oracleHasRefused,
    standIn: (data) =>
      queries.map((_, item) => ({
        json: givenRows(data)[item] ?? { success: true },
        pairedItem: { item },
      })),
  });
}

function oracleDatabase(recorder) {
  const utils = nodeModule("Oracle/Sql/helpers/utils");
  recorder.patch(utils, "configureQueryRunner", (runnerFor, node, goesOn, pool) => {
    return (queries, items, options) => {
      const runOn = (on) => runnerFor(node, goesOn, on)(queries, items, options);
      return options.stmtBatching === "transaction"
        ? recordOracleTransaction(recorder, pool, queries, runOn)
        : runOn(changedPool(pool, (connection) => recordOracleStatements(recorder, connection)));
    };
  });
}

function snowflake(recorder) {
  const { operation, itemCount } = recorder;
  const functions = nodeModule("Snowflake/GenericFunctions");
  recorder.record(functions, "execute", ([connection, sql, binds, node], execute) => {
    if (/^\s*(alter\s+session|use)\b/i.test(sql)) return null; // each connection needs it anew
    return {
      ...factsOf(recorder, sql, operation === "insert" ? itemCount : 1),
      item: operation === "update" ? recorder.nextItem() : undefined,
      args: [sql, binds],
      send: (sent) => execute(connection, ...sent, node),
      isCertain: ({ name }) => ["OperationFailedError", "NodeOperationError"].includes(name),
      standIn: givenRows,
    };
  });
}

module.exports = { microsoftSql, oracleDatabase, snowflake };
