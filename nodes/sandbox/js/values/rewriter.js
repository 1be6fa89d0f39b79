// Rewrites users' JavaScript so that its operators are those of ./operators.js.
//
// That is done whatever the input holds, since a long number may come at any time: from another
// node, from a reply or from `JSON.parse`. Every part of the code stays on its line.
"use strict";

const { parse } = require("acorn");
const { globalEval } = require("../sandbox/boot");
const { spellsLongNumber } = require("./exact-json");
const { BINARY, operators } = require("./operators");

/** The name by which rewritten code knows the operators. */
const NAME = "$$operators";
const MAX_COMPILED = 200;

const isNode = (value) => typeof value?.type === "string";
const isSum = (node) => node.type === "BinaryExpression" && node.operator === "+";
const isLongLiteral = (node) => typeof node.value === "number" && spellsLongNumber(node.raw);

/** Reading it twice does no harm. */
const isPath = (node) =>
  node.type === "MemberExpression"
    ? isPath(node.object) && isPath(node.property)
    : ["Identifier", "PrivateIdentifier", "Literal", "ThisExpression"].includes(node.type);

const ARITHMETIC = new Set(["-", "*", "/", "%", "**", "|", "&", "^", "<<", ">>", ">>>", "++", "--"]);

/** Its value is no long number, date or text. */
function isPlainNumber({ type, value, operator, expression, property, computed }) {
  if (type === "ParenthesizedExpression") return isPlainNumber(expression);
  if (type === "Literal") return typeof value === "number" && value < 2 ** 53;
  if (type === "MemberExpression") return !computed && property.name === "length";
  return type !== "UnaryExpression" && ARITHMETIC.has(operator);
}

/** Where JavaScript's own operator is right, as in `i < 10` or `kind === "a"`. It is quicker. */
function isSettled(operator, ...operands) {
  const isIdentity = operator === "===" || operator === "!==";
  // A number that is larger, or was worked out, may stand for an id or a moment.
  const settles = ({ type, value, property, computed }) =>
    type === "Literal"
      ? typeof value === "string" ? isIdentity : typeof value !== "number" || value < 2 ** 32
      : !computed && property?.name === "length";
  if (operator === "+") return operands.some(isPlainNumber);
  return operands.some(settles) || operands.every(isPlainNumber);
}

class OperatorRewriter {
  constructor(source) {
    this.source = source;
  }

  print(node) {
    const rewritten = this.printOperator(node);
    // The space keeps it apart from a keyword, as in `return(a)+b`.
    return rewritten ? ` ${rewritten}` : this.printParts(node);
  }

  printParts(node) {
    const children = Object.values(node).flat().filter(isNode);
    let text = "";
    let at = node.start;
    // The longer comes first, for in `{ a = 1 }` the key lies within the value.
    for (const child of children.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (child.start < at) continue;
      const isLongKey = child === node.key && !node.computed && isLongLiteral(child);
      text += this.source.slice(at, child.start) + (isLongKey ? `"${child.raw}"` : this.print(child));
      at = child.end;
    }
    return text + this.source.slice(at, node.end);
  }

  /** Nothing, if the node stays as it is. */
  printOperator(node) {
    const { operator, left, right, argument } = node;
    switch (node.type) {
      case "BinaryExpression":
        if (isSum(node) && isSum(left)) return this.printSum(node);
        if (!(operator in BINARY) || isSettled(operator, left, right)) return undefined;
        return this.printCall(operator, left, right);
      case "AssignmentExpression":
        if (operator !== "+=" || !isPath(left) || isPlainNumber(right)) return undefined;
        return `${this.print(left)} = ${this.printCall("+", left, right)}`;
      case "UnaryExpression":
        if (operator === "-" && isLongLiteral(argument)) return `${NAME}.longNumber("-${argument.raw}")`;
        return operator === "typeof" ? this.printTypeOf(argument) : undefined;
      case "Literal":
        return isLongLiteral(node) ? `${NAME}.longNumber("${node.raw}")` : undefined;
      case "CallExpression":
        return this.parsesConstant(node) ? `${NAME}.parseRounding(${node.arguments[0].raw})` : undefined;
      default:
        return undefined;
    }
  }

  printCall(operator, left, right) {
    return `${NAME}["${operator}"](${this.print(left)}${this.printNext(left, right)})`;
  }

  printNext(left, right) {
    return `,${this.source.slice(left.end, right.start).replace(/[^\n]/g, "")}${this.print(right)}`;
  }

  /** As one call, since a page may be put together from more parts than calls can be nested. */
  printSum(node) {
    const rest = [];
    for (; isSum(node); node = node.left) rest.push(this.printNext(node.left, node.right));
    return `${NAME}.sum([${this.print(node)}${rest.reverse().join("")}])`;
  }

  printTypeOf(argument) {
    let inner = argument;
    while (inner.type === "ParenthesizedExpression") inner = inner.expression;
    // Only `typeof` itself may read a name that was never declared.
    const { type, name } = inner;
    const value = type === "Identifier" ? `typeof ${name} === "undefined" ? void 0 : ${name}` : this.print(argument);
    return `${NAME}.typeOf(${value})`;
  }

  /** Text that is written in the code is no item's data, and is parsed as it is in n8n. */
  parsesConstant({ callee: { object, property }, arguments: given }) {
    return object?.name === "JSON" && property.name === "parse" && given.length === 1 && given[0].type === "Literal";
  }
}

/** From the rewritten text of a function to its own. Code may send a function away as text. */
const asWritten = new Map();
const compiled = new Map();

const { toString } = Function.prototype;
Function.prototype.toString = function () {
  const text = toString.call(this);
  return asWritten.get(text) ?? text;
};

class CodeRewriter extends OperatorRewriter {
  print(node) {
    const text = super.print(node);
    if (node.type.includes("Function")) asWritten.set(text, this.source.slice(node.start, node.end));
    return text;
  }
}

const treeOf = (text) => parse(text, { ecmaVersion: "latest", preserveParens: true });
const evaluate = (rewritten) => globalEval(`(${NAME}) => ${rewritten}`)(operators);

/** The user's function that the text spells. An error in its syntax is thrown with its `loc`. */
function compileFunction(text) {
  if (!compiled.has(text)) {
    if (compiled.size >= MAX_COMPILED) for (const cache of [compiled, asWritten]) cache.clear();
    compiled.set(text, `${new CodeRewriter(text).print(treeOf(text))}\n//# sourceURL=user-code`);
  }
  return evaluate(compiled.get(text));
}

const compileLibrary = (text) => evaluate(new OperatorRewriter(text).print(treeOf(text)));

module.exports = { NAME, OperatorRewriter, compileFunction, compileLibrary };
