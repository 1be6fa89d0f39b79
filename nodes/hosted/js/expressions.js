// Only the expressions that a package itself holds are evaluated here, such as the routing of a
// declarative node. All others come from a workflow or its data, and go to stepfold's sandbox.
"use strict";

const { flow, installed } = require("./n8n");
const { askNow } = require("./scope");

const { DateTime } = installed("luxon");

const EVALUATED_AT_ONCE = 2000;

const isExpression = (value) => typeof value === "string" && value.startsWith("=");

function expressionsIn(value, skippedKey, found = new Set(), seen = new Set()) {
  if (isExpression(value)) found.add(value);
  if (value === null || typeof value !== "object" || seen.has(value)) return found;
  seen.add(value);
  for (const [key, each] of Object.entries(value)) {
    if (isExpression(key)) found.add(key);
    if (key !== skippedKey) expressionsIn(each, skippedKey, found, seen);
  }
  return found;
}

const byDefinition = new WeakMap();

function valueOf({ value, error, number, moment }, itemIndex) {
  if (error) throw new flow.ExpressionError(error.message, { ...error, itemIndex });
  if (moment?.kind === "Date") return new Date(moment.iso ?? NaN);
  if (moment) return DateTime.fromISO(moment.iso ?? "", { zone: moment.zone });
  return number ? Number(number) : structuredClone(value);
}

class Expressions {
  #trusted = [];
  #values = new Map();
  /** How many values have come from the sandbox. */
  sandboxed = 0;

  /** Takes the place of the workflow's evaluator, through which every expression passes. */
  constructor(workflow, parameters, itemCount) {
    this.itemCount = itemCount;
    const inFile = expressionsIn(parameters);
    const evaluator = workflow.expression;
    const evaluateHere = evaluator.resolveSimpleParameterValue.bind(evaluator);
    evaluator.resolveSimpleParameterValue = (source, ...rest) => {
      if (!isExpression(source)) return source;
      const isTrusted = !inFile.has(source) && this.#trusted.some((each) => each.has(source));
      const itemIndex = rest[3];
      return isTrusted ? evaluateHere(source, ...rest) : this.inSandbox(source, itemIndex);
    };
  }

  trust(definition, skippedKey) {
    if (!byDefinition.has(definition)) {
      byDefinition.set(definition, expressionsIn(definition, skippedKey));
    }
    const own = byDefinition.get(definition);
    if (!this.#trusted.includes(own)) this.#trusted.push(own);
  }

  /** Once a second item needs an expression, it is evaluated for many more at once. */
  inSandbox(source, itemIndex) {
    this.sandboxed++;
    const index = Number.isInteger(itemIndex) ? itemIndex : 0;
    const values = this.#values.get(source) ?? new Map();
    this.#values.set(source, values);
    if (!values.has(index)) {
      const first = index - (index % EVALUATED_AT_ONCE);
      const length = values.size > 0 ? Math.min(EVALUATED_AT_ONCE, this.itemCount - first) : 0;
      const others = Array.from({ length }, (_, at) => first + at);
      const indexes = [...new Set([index, ...others])].filter((each) => !values.has(each));
      const cells = askNow("evaluate", { source: source.slice(1), indexes });
      indexes.forEach((each, at) => values.set(each, cells[at]));
    }
    return valueOf(values.get(index), index);
  }
}

module.exports = { Expressions, isExpression };
