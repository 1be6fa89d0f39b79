// Runs the body of a user's async function, once or for each item.
"use strict";

const { globalEval } = require("../sandbox/boot");
const { failureOf } = require("../sandbox/errors");
const { ask } = require("../sandbox/host");
const random = require("../sandbox/random");
const { addRows } = require("../sandbox/rows");
const { compileFunction } = require("../values/rewriter");
const { RunData } = require("../variables/run-data");
const { Variables } = require("../variables/variables");
const globals = require("./globals");
const STYLES = require("./styles");

class Session {
  variables;
  calls = 0;
  #static = new Map();

  constructor(data) {
    this.data = data;
  }

  staticData(kind) {
    if (!this.#static.has(kind)) {
      const value = ask("staticData", kind);
      this.#static.set(kind, { value, before: JSON.stringify(value) });
    }
    return this.#static.get(kind).value;
  }

  /** Takes over what other runs have changed while this one was interrupted, if anything. */
  catchUp(callNumber) {
    if (this.#static.size === 0) return;
    for (const [kind, stored] of Object.entries(ask("staticDataNews", callNumber))) {
      const kept = this.#static.get(kind);
      const before = JSON.parse(kept.before);
      for (const key of Object.keys({ ...before, ...stored })) {
        if (!(key in stored)) delete kept.value[key];
        else if (JSON.stringify(stored[key]) !== JSON.stringify(before[key])) kept.value[key] = stored[key];
      }
      kept.before = JSON.stringify(stored);
    }
  }

  /** Since this was last asked. */
  changedStaticData() {
    const changed = {};
    for (const [kind, kept] of this.#static) {
      const now = JSON.stringify(kept.value);
      if (now !== kept.before) changed[kind] = JSON.parse((kept.before = now));
    }
    return changed;
  }
}

function failureAtLine(thrown) {
  const failure = failureOf(thrown);
  const line = /\buser-code:(\d+):\d+/.exec(thrown?.stack)?.[1];
  return line ? { ...failure, message: `${failure.message} [line ${line}]` } : failure;
}

function compile(source) {
  const text = `(async function () {${source}\n})`;
  try {
    return compileFunction(text);
  } catch (error) {
    if (!error.loc) throw error;
    // V8 words a syntax error as n8n does, but does not say where it is.
    const worded = syntaxErrorOf(text) ?? error;
    worded.message += ` [line ${Math.min(error.loc.line, source.split("\n").length)}]`;
    throw worded;
  }
}

function syntaxErrorOf(text) {
  try {
    return void globalEval(text);
  } catch (error) {
    return error;
  }
}

async function run(source, styleName, given, goesOn) {
  const style = STYLES[styleName];
  const session = new Session(new RunData(given, { mayChangeItems: true }));
  const count = style.eachItem ? session.data.input.count : 1;
  const outcomes = [];
  let body;
  globals.begin(session);
  for (let index = 0; index < count; index++) {
    random.beginItem(index);
    session.variables = new Variables(session.data, index);
    globals.beginItem(style.globals(session));
    try {
      body ??= compile(source);
      outcomes.push({ value: style.result(await body(), session) });
    } catch (thrown) {
      outcomes.push({ error: failureAtLine(thrown) });
      if (!goesOn) break;
    }
  }
  const staticData = session.changedStaticData();
  const returned = style.eachItem ? undefined : outcomes[0].value;
  if (style.eachItem) addRows(outcomes);
  else if (Array.isArray(returned) && !returned.toJSON) addRows(returned);
  else return { staticData, outcome: outcomes[0] };
  return { staticData, isList: !style.eachItem };
}

module.exports = { run };
