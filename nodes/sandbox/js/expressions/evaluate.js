// Evaluates a node's templates for its items.
"use strict";

const { ExpressionError, failureOf } = require("../sandbox/errors");
const random = require("../sandbox/random");
const { addRow } = require("../sandbox/rows");
const { isObject } = require("../values/long-numbers");
const { RunData } = require("../variables/run-data");
const { Variables } = require("../variables/variables");
const { prepare } = require("./template");

/** Copies values as JSON, and lists beside them what JSON cannot hold, each with its path in the row. */
class Packer {
  specials = [];
  path = [];

  special(kind, detail = null) {
    this.specials.push([[...this.path], kind, detail]);
    return null;
  }

  get isInList() {
    return this.path.length > 1 && typeof this.path.at(-1) === "number";
  }

  packAt(key, value) {
    this.path.push(key);
    const packed = this.pack(value);
    this.path.pop();
    return packed;
  }

  pack(value) {
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        return Number.isFinite(value) ? value : this.special("number", String(value));
      case "bigint":
        return String(value);
      case "undefined":
        return this.special("undefined");
      case "object":
        return isObject(value) ? this.packObject(value) : value;
      default:
        throw new ExpressionError(
          `The expression gives a ${typeof value}, not a value`,
          typeof value === "function" ? "To call it, add ()" : undefined,
        );
    }
  }

  packObject(value) {
    if (Array.isArray(value)) return Array.from(value, (each, at) => this.packAt(at, each));
    if (typeof value.toJSON === "function") {
      if (value instanceof Date) return this.special("moment", ["Date", value.toJSON()]);
      if (!value.isLuxonDateTime) return this.pack(value.toJSON());
      // n8n turns dates into text everywhere but in a list, where an invalid one ends as null.
      if (!value.isValid && !this.isInList) return String(value);
      return this.special("moment", ["DateTime", value.toJSON(), value.zoneName ?? "UTC"]);
    }
    return Object.fromEntries(Object.keys(value).map((key) => [key, this.packAt(key, value[key])]));
  }

  /** One template's value for one item, or its error. */
  cell(column, render, variables) {
    const before = this.specials.length;
    this.path = [column];
    try {
      return this.pack(render(variables));
    } catch (thrown) {
      this.specials.length = before;
      this.path = [column];
      return this.special("error", failureOf(thrown));
    }
  }
}

/** It gives a row for each item, which ends with its specials if it has any. Returns whether any has. */
function evaluate(templates, given) {
  const data = new RunData(given, { mayChangeItems: false });
  const renderers = templates.map(prepare);
  const packer = new Packer();
  let hasSpecials = false;
  for (const index of given.indexes ?? Array(data.input.count).keys()) {
    random.beginItem(index);
    const variables = new Variables(data, index);
    const row = renderers.map((render, column) => packer.cell(column, render, variables));
    if (packer.specials.length) {
      row.push(packer.specials.splice(0));
      hasSpecials = true;
    }
    addRow(row);
  }
  return hasSpecials;
}

module.exports = { evaluate };
