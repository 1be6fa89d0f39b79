// Turns the code of an expression into the JavaScript that is run, with the added methods and `$if`.
"use strict";

const { parse } = require("acorn");
const extensions = require("../extensions/index");
const { ExpressionError } = require("../sandbox/errors");
const { NAME, OperatorRewriter } = require("../values/rewriter");
const { Variables } = require("../variables/variables");

const CLOSED_PROPERTIES = new Set([
  ...["__proto__", "prototype", "constructor", "getPrototypeOf", "setPrototypeOf"],
  ...["getOwnPropertyDescriptor", "getOwnPropertyDescriptors", "defineProperty", "defineProperties"],
  ...["__lookupGetter__", "__lookupSetter__", "__defineGetter__", "__defineSetter__"],
]);

const CHANGING_METHODS = new Set([
  ...["copyWithin", "fill", "pop", "push", "reverse", "shift", "sort", "splice", "unshift"],
  ...["assign", "freeze", "preventExtensions", "seal"],
]);

const TAKE_NUMBERS = new Set(["Number", "Math.max", "Math.min", "$max", "$min"]);

function openKey(key) {
  const name = typeof key === "symbol" ? key : String(key);
  if (CLOSED_PROPERTIES.has(name)) throw new ExpressionError(`An expression may not read "${name}"`);
  return name;
}

/** What rewritten code calls, under the name `$$`. */
const runtime = Object.freeze({
  key: openKey,
  // As in n8n, `.toString` is the method even where the data has a field of that name.
  toStringMethod: (value) => (value == null ? undefined : Object.getPrototypeOf(value).toString),
  call: (value, name, ...args) => extensions.call(value, name, args),
  bind: (value, name) =>
    extensions.has(value, name) ? (...args) => extensions.call(value, name, args) : undefined,
});

const isMember = (node) => node.type === "MemberExpression";
const isOptionalChain = (node) =>
  node.type === "ParenthesizedExpression" ? isOptionalChain(node.expression) : node.type === "ChainExpression";
const fixedKey = (key, computed) => (key.type === "Literal" ? String(key.value) : computed ? null : key.name);
const isAddedMethod = (node) => isMember(node) && !node.computed && extensions.names.has(node.property.name);

class Rewriter extends OperatorRewriter {
  /** Whether the code might change an object that it did not make. */
  changes = false;
  /** The names that stand anywhere but at the start of a chain, and so may be declared or assigned. */
  otherNames = new Set();

  /** A variable for which `isDirect` holds is read from `$$variables`, which is many times quicker. */
  constructor(source, isDirect = () => false) {
    super(source);
    this.isDirect = isDirect;
  }

  print(node) {
    if (node.type === "Identifier") this.otherNames.add(node.name);
    this.inspect(node);
    return super.print(node);
  }

  /** What makes a number of a value is given a date as a Date. */
  printOperator(node) {
    const { type, operator, argument, callee, arguments: given } = node;
    if (type === "UnaryExpression" && operator === "+") return `+${NAME}.asDate(${this.print(argument)})`;
    const name = type === "CallExpression" && this.source.slice(callee.start, callee.end);
    if (TAKE_NUMBERS.has(name)) return `${name}(...[${this.printAll(given)}].map(${NAME}.asDate))`;
    return super.printOperator(node);
  }

  printParts(node) {
    return isMember(node) || node.type === "CallExpression" ? this.printChain(node) : super.printParts(node);
  }

  inspect(node) {
    switch (node.type) {
      case "ObjectPattern":
        for (const { key, computed } of node.properties) if (key) this.inspectKey(key, computed);
        break;
      case "AssignmentExpression":
      case "ForInStatement":
      case "ForOfStatement":
        this.changes ||= !["Identifier", "VariableDeclaration"].includes(node.left.type);
        break;
      case "UpdateExpression":
        this.changes ||= node.argument.type !== "Identifier";
        break;
      case "UnaryExpression":
        this.changes ||= node.operator === "delete";
        break;
      case "TemplateLiteral":
        if (node.expressions.some(isOptionalChain)) {
          throw new ExpressionError(
            "As in n8n, ${a?.b} cannot stand alone in a template literal",
            "Say what a missing value gives, as in ${a?.b ?? ''}",
          );
        }
        break;
      case "ImportExpression":
        throw new ExpressionError("An expression may not import");
    }
  }

  inspectKey(key, computed) {
    const name = fixedKey(key, computed);
    if (name !== null) this.changes ||= CHANGING_METHODS.has(openKey(name));
    return name;
  }

  /** A run of members and calls, such as `a?.b.sum()[0]`, from its first link to its last. */
  printChain(last) {
    const links = [];
    let base = last;
    for (; isMember(base) || base.type === "CallExpression"; base = base.object ?? base.callee) {
      links.unshift(base);
    }
    if (base.name === "$if" && links[0].callee) {
      return this.printLinks(this.printIf(links[0].arguments), links.slice(1));
    }
    if (base.type !== "Identifier") return this.printLinks(this.print(base), links);
    return this.printLinks(this.isDirect(base.name) ? `$$variables.${base.name}` : base.name, links);
  }

  printLinks(start, links) {
    let text = start;
    for (let at = 0; at < links.length; at++) {
      const [link, next] = [links[at], links[at + 1]];
      if (isMember(link) && link.optional && links.slice(at).some(isAddedMethod)) {
        // An added method becomes a plain call, which `?.` would no longer skip.
        const rest = this.printLinks("$$value", [{ ...link, optional: false }, ...links.slice(at + 1)]);
        return `(($$value) => $$value == null ? undefined : ${rest})(${text})`;
      }
      if (isAddedMethod(link) && next?.callee) {
        const target = `${text}, "${link.property.name}"`;
        const args = this.printAll(next.arguments);
        text = next.optional ? `$$.bind(${target})?.(${args})` : `$$.call(${target}, ${args})`;
        at++;
      } else if (isMember(link) && !link.computed && link.property.name === "toString" && !next) {
        text = `$$.toStringMethod(${text})`;
      } else if (isMember(link) && !link.optional && link.property.name === "valueOf" && next?.callee) {
        text = `${NAME}.asDate(${text})${this.printMember(link)}`;
      } else if (isMember(link)) {
        text += this.printMember(link);
      } else {
        this.changes ||= link.callee.computed === true;
        text += `${link.optional ? "?." : ""}(${this.printAll(link.arguments)})`;
      }
    }
    return text;
  }

  printMember({ property, computed, optional }) {
    const fixed = this.inspectKey(property, computed) !== null;
    const key = this.print(property);
    if (!computed) return `${optional ? "?." : " ."}${key}`;
    return `${optional ? "?." : ""}[${fixed ? key : `$$.key((${key}))`}]`;
  }

  /** Only the branch that is taken is evaluated. */
  printIf(args) {
    if (args.length < 2) throw new ExpressionError("$if needs a condition and at least one value");
    const [test, then, otherwise = "false"] = args.map((arg) => this.print(arg));
    return `((${test}) ? (${then}) : (${otherwise}))`;
  }

  printAll(nodes) {
    return nodes.map((node) => this.print(node)).join(", ");
  }
}

/** Only the first statement counts, and it must be an expression. */
function rewrite(code) {
  const source = code.trimStart().startsWith("{") ? `(${code}\n)` : code;
  const [statement] = parse(source, { ecmaVersion: "latest", preserveParens: true }).body;
  if (statement?.type !== "ExpressionStatement") throw new SyntaxError("It is not an expression");
  const survey = new Rewriter(source);
  survey.print(statement.expression);
  const rewriter = new Rewriter(source, (name) => Variables.NAMES.has(name) && !survey.otherNames.has(name));
  return { source: rewriter.print(statement.expression), changes: rewriter.changes };
}

module.exports = { rewrite, runtime };
