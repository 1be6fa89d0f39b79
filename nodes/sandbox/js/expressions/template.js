// Renders a template: its parts are text and code by turns, beginning with text.
"use strict";

const { globalEval } = require("../sandbox/boot");
const { ExpressionError } = require("../sandbox/errors");
const pristine = require("../sandbox/pristine");
const { operators } = require("../values/operators");
const { NAME } = require("../values/rewriter");
const { namesOf, NOTHING } = require("./names");
const { rewrite, runtime } = require("./rewrite");

const MAX_COMPILED = 5000;
const compiled = new Map();

function compile(code) {
  if (!compiled.has(code)) {
    if (compiled.size >= MAX_COMPILED) compiled.clear();
    compiled.set(code, translate(code));
  }
  return compiled.get(code);
}

function translate(code) {
  try {
    const { source, changes } = rewrite(code);
    // Inside the `with`, these names are found without asking `names`.
    const inner = `function ($$, ${NAME}, $$variables) { return (${source}\n); }`;
    return { bind: globalEval(`(function (names) { with (names) return ${inner}; })`), changes };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new ExpressionError(`Invalid syntax in an expression: ${error.message}`, `{{${code}}}`);
  }
}

function attempt({ bind }, names, variables) {
  try {
    return bind(names).call(NOTHING, runtime, operators, variables);
  } catch (error) {
    if (error?.name === "ExpressionError") throw error;
    return undefined;
  }
}

const shown = (value) => (value || value === 0 || value === false ? value : "");

/** A function from the variables of an item to the template's value. */
function prepare(parts) {
  let steps;
  try {
    steps = parts.map((part, at) => (at % 2 ? compile(part) : part));
  } catch (error) {
    return () => {
      throw error;
    };
  }
  const changes = steps.some((step) => step.changes);
  if (changes) pristine.guard();
  const alone = steps.length === 2 && steps[0] === "";
  return (given) => {
    const variables = changes ? given.onCopies() : given;
    const names = namesOf(variables);
    if (alone) return attempt(steps[1], names, variables);
    return steps.map((step, at) => (at % 2 ? shown(attempt(step, names, variables)) : step)).join("");
  };
}

module.exports = { prepare };
