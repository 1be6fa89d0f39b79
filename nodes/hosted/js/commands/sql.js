// What can be told of SQL without parsing it. Each function errs on the safe side.
"use strict";

const { writing } = require("./recorder");

const words = (text) => text.trim().split(/\s+/);

const QUOTED = String.raw`"[^"]*"|\$(?<tag>[a-z_]\w*|)\$[^]*?\$\k<tag>\$`;
const ESCAPED = String.raw`'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*'`;
const COMMENT = String.raw`--.*|/\*[^]*?\*/`;

/** By dialect, what is no code. Only in MySQL does a backslash escape in every string. */
const NO_CODE = {
  standard: new RegExp(String.raw`${COMMENT}|\be${ESCAPED}|'[^']*'|${QUOTED}`, "gi"),
  mysql: new RegExp(`${COMMENT}|#.*|${ESCAPED}|"[^"]*"|\`[^\`]*\``, "g"),
};

/** In lower case, and without their strings, quoted names and comments. */
const statementsOf = (sql, dialect = "standard") =>
  sql
    .replace(NO_CODE[dialect], " ")
    .toLowerCase()
    .split(";")
    .map((statement) => statement.trim())
    .filter(Boolean);

const verbOf = (statement) => statement.match(/\w+/)?.[0];

const LEADING_COMMENTS = /^(?:\s*--.*\n)*/;
const WRITING_WORDS = words(`
  alter call create delete drop exec execute grant insert into merge next nextval revoke set
  truncate update`);
/** A comment could hide a function's call, and `:=` sets a variable. */
const MAY_WRITE = new RegExp(String.raw`--|#|/\*|:=|\b(${WRITING_WORDS.join("|")})\b`);
const BEFORE_PARENTHESIS = /(?<![\w.$])([\w.$]+)\s*\(|["`\]]\s*\(/g;
const HARMLESS = new Set(
  words(`
    abs all and any array_agg as avg between by cast ceil coalesce concat count date date_trunc
    else exists extract filter floor from greatest having in join json_agg jsonb_agg lateral least
    length lower max min not now nullif on or over rank round row_number select string_agg
    substring sum then to_char top trim union unnest upper using values when where`),
);

/** Any function but the well-known ones may write. Strings are searched too, to be sure. */
function onlyReads(sql) {
  const text = sql.replace(LEADING_COMMENTS, "").toLowerCase();
  return (
    text.split(";").every((each) => /^[\s(]*($|(select|show|with)\b)/.test(each)) &&
    !MAY_WRITE.test(text) &&
    [...text.matchAll(BEFORE_PARENTHESIS)].every(([, name]) => HARMLESS.has(name))
  );
}

const SETS_UP_SESSION =
  /^(begin|declare|lock|prepare|set|start|use|create\s+((global|local)\s+)?temp(orary)?)\b/;
const KEEPS_TEMPORARY_TABLE = /^create\s+(\w+\s+)?temp(orary)?\s+table\s+if\s+not\s+exists\b/;

/**
 * Whether one item's query may rest on what another has left on the connection. A crash would lose
 * that, so such queries are one command.
 */
function isScript(queries, dialect) {
  const all = queries.map((sql) => statementsOf(sql, dialect));
  const has = (pattern) => all.flat().some((statement) => pattern.test(statement));
  const outlines = new Set(all.map((statements) => statements.map(verbOf).join()));
  return (
    all.length > 1 && (has(KEEPS_TEMPORARY_TABLE) || (outlines.size > 1 && has(SETS_UP_SESSION)))
  );
}

/** They set rows to given values, or remove them, so a second time changes nothing more. */
const REPEATABLE = ["delete", "deleteTable", "update", "upsert"];

/** That of the SQL which a node's operation sends for so many items. */
function natureOf(operation, sql, count) {
  if (REPEATABLE.includes(operation)) return "repeatable";
  return onlyReads(sql) ? "reads" : writing(count);
}

/** How it begins. Its values may differ when the node is entered again, as `$execution.id` does. */
const targetOf = (sql) => sql.slice(0, 80).match(/^[^'(=\d]*/)[0];

module.exports = { isScript, natureOf, onlyReads, statementsOf, targetOf, verbOf };
