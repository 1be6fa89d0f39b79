// The SQL agent. Each statement that its model writes is a command. What the agent reads of the
// tables by itself, to describe them to the model, is not.
"use strict";

const { langchain } = require("../ai/langchain");
const mysql = require("./mysql");
const { isRefusal } = require("./postgres_session");
const { givenRows } = require("./recorder");
const { onlyReads, statementsOf } = require("./sql");

function agent(recorder) {
  const isMysql = recorder.job.node.parameters.dataSource === "mysql";
  const hasRefused = isMysql ? mysql.isCertain : isRefusal;
  const { prototype } = langchain("@langchain/classic/sql_db").SqlDatabase;
  recorder.record(prototype, "run", ([sql]) => ({
    target: sql,
    // Nobody knows how many rows it writes, so it is not sent again without the operator's word.
    nature: onlyReads(sql) ? "reads" : "acts in bulk",
    // Of several statements, those before the one that is refused may be committed.
    isCertain: (error) =>
      hasRefused(error) && statementsOf(sql, isMysql ? "mysql" : "standard").length < 2,
    standIn: (data) => JSON.stringify(givenRows(data)),
  }));
}

module.exports = { agent };
