// The nodes that use pg-promise. They get a database whose queries and transactions are commands.
"use strict";

const { installed, nodeModule } = require("../n8n");
const { current } = require("../scope");
const { Session } = require("./postgres_session");
const { givenRows } = require("./recorder");
const { isScript, natureOf, statementsOf, targetOf } = require("./sql");

/** The query methods that the nodes use, each with its result for those rows. */
const RESULTS = {
  any: (rows) => rows,
  multi: (rows) => [rows],
  one: (rows) => rows[0] ?? {},
  oneOrNone: (rows) => rows[0] ?? {},
};

/** What a node takes for a connection. `answer` gets the method's name before its arguments. */
const answering = (answer) =>
  Object.fromEntries(
    Object.keys(RESULTS).map((method) => [method, (...given) => answer(method, ...given)]),
  );

class Database {
  /** By a query's values, its item. The node leaves out items that it finds fault with. */
  items = new WeakMap();
  /** Gives the items' queries that the node has joined into one, if it has. */
  #parts = () => [];

  constructor(recorder, db, isPostgres) {
    this.recorder = recorder;
    const { as, helpers } = db.$config.pgp;
    this.format = as.format;
    recorder.patch(helpers, "concat", (concat, queries) => {
      this.#parts = () => queries.map((query) => concat([query]));
      return concat(queries);
    });
    this.session = new Session(db, isPostgres);
    recorder.atEnd(() => this.session.release());
    this.forNode = {
      ...answering((method, query, values) => this.#alone(method, this.format(query, values))),
      task: (work) => this.#oneByOne(work),
      tx: async (work) => this.#together("transaction", work, await this.#queriesOf(work)),
      $pool: { end: () => (this.session.release(), db.$pool.end()) },
    };
  }

  async #alone(method, sql) {
    const { operation, itemCount } = this.recorder;
    const isLookUp = operation !== "executeQuery" && /^\s*SELECT/.test(sql);
    if (isLookUp) return this.session.read(method, sql);
    const parts = this.#parts();
    const areApart = parts.length > 1 && parts.every((part) => this.#commitsByItself(part));
    if (!areApart || natureOf(operation, sql, itemCount) !== "acts in bulk") {
      return this.#query(method, sql, 0, itemCount);
    }
    const results = [];
    for (const [item, part] of parts.entries())
      results.push(await this.#query(method, part, item, 1));
    return results.flat();
  }

  /** Then a batch is no transaction, and each item's part of it can be a command. */
  #commitsByItself(sql) {
    return !this.session.isPostgres || /^(commit|end)\b/.test(statementsOf(sql).at(-1));
  }

  #query(method, sql, item, count) {
    const work = (connection, [sent]) => connection[method](sent);
    const standIn = (data) => RESULTS[method](givenRows(data));
    return this.#make({ method: "query", args: [sql], item, standIn }, count, work);
  }

  async #oneByOne(work) {
    const queries = await this.#queriesOf(work);
    if (isScript(queries)) return this.#together("script", work, queries);
    await this.session.open();
    let position = 0;
    return work(
      answering(async (method, query, values) => {
        const at = position++;
        return this.#query(method, this.format(query, values), this.items.get(values) ?? at, 1);
      }),
    );
  }

  /** The node's loop is one command, whose result is what the loop returns. */
  #together(method, work, queries) {
    const sendAll = (connection, sent) => {
      let at = 0;
      const send = (how, query, values) =>
        connection[how](sent[at++] || this.format(query, values));
      return work(answering(send));
    };
    const standIn = (data) => {
      const rows = givenRows(data);
      return work(answering((how) => RESULTS[how](rows.splice(0, 1))));
    };
    return this.#make({ method, args: queries, item: 0, standIn }, queries.length, sendAll);
  }

  /** The nodes' loops never build a query from a result, so a dry run shows all that they send. */
  async #queriesOf(work) {
    const queries = [];
    await work(
      answering((method, query, values) => {
        try {
          queries.push(this.format(query, values));
        } catch {
          queries.push(""); // the real run throws this to the node
        }
        return RESULTS[method]([]);
      }),
    );
    return queries;
  }

  #make(facts, count, work) {
    const { recorder, session } = this;
    const sql = facts.args.join(";\n");
    const nature = natureOf(recorder.operation, sql, count);
    const isHarmless = nature === "reads" || nature === "repeatable";
    return recorder.make({
      ...facts,
      nature,
      target: targetOf(sql),
      lookInto: isHarmless ? undefined : (receipt) => session.lookInto(receipt),
      send: (sent, sending) =>
        session.send({
          method: facts.method,
          sql,
          isHarmless,
          sending,
          work: (on) => work(on, sent),
        }),
    });
  }
}

function postgres(recorder) {
  let database;
  recorder.patch(nodeModule("Postgres/transport"), "configurePostgres", async (open, ...given) => {
    const opened = await open(...given);
    database = new Database(recorder, opened.db, true);
    return { ...opened, db: database.forNode };
  });
  recorder.patch(nodeModule("Postgres/v2/helpers/utils"), "addReturning", (add, ...given) => {
    const [query, values] = add(...given);
    database.items.set(values, current().item);
    return [query, values];
  });
}

/** These nodes make a database of their own each time. */
const withOwnDatabase = (isPostgres) => (recorder) => {
  installed("pg-promise/lib/database");
  const loaded = installed.cache[installed.resolve("pg-promise/lib/database")];
  recorder.patch(loaded, "exports", (classFor, config) => {
    const Real = classFor(config);
    return function (...given) {
      return new Database(recorder, new Real(...given), isPostgres).forNode;
    };
  });
};

module.exports = {
  postgres,
  timescaleDb: withOwnDatabase(true),
  crateDb: withOwnDatabase(false),
  questDb: withOwnDatabase(false),
};
