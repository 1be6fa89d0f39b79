// What a name in an expression stands for. An unknown name is undefined, and never an error.
"use strict";

const extensions = require("../extensions/index");
const { Variables } = require("../variables/variables");

const BUILT_IN = `
  Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Date Error EvalError
  Float32Array Float64Array Infinity Int16Array Int32Array Int8Array Intl JSON Map Math NaN Number
  Object RangeError ReferenceError RegExp Set String Symbol SyntaxError TypeError URIError
  Uint16Array Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakSet decodeURI decodeURIComponent
  encodeURI encodeURIComponent isFinite isNaN parseFloat parseInt`;

/** As in n8n, these are empty objects. */
const WITHHELD = `
  AsyncFunction AsyncGenerator AsyncGeneratorFunction Buffer Function Generator GeneratorFunction
  Promise Proxy Reflect WebAssembly Window XMLHttpRequest __dirname __filename alert clearImmediate
  confirm document escape eval fetch global globalThis module prompt queueMicrotask require self
  setImmediate setInterval setTimeout unescape uneval window`;

const words = (text) => text.trim().split(/\s+/);
const NOTHING = Object.freeze({});
const FIXED = new Map([
  ...words(BUILT_IN).map((name) => [name, globalThis[name]]),
  ...words(WITHHELD).map((name) => [name, NOTHING]),
  ["process", Object.freeze({ env: NOTHING })],
]);

const handler = {
  has: () => true,
  get({ variables, assigned }, name) {
    if (typeof name === "symbol") return undefined;
    if (assigned?.has(name)) return assigned.get(name);
    if (Variables.NAMES.has(name)) return variables[name];
    if (FIXED.has(name)) return FIXED.get(name);
    return Object.hasOwn(extensions.functions, name) ? extensions.functions[name] : variables.extra(name);
  },
  set(target, name, value) {
    (target.assigned ??= new Map()).set(name, value);
    return true;
  },
};

/** The object for a `with` statement around one evaluation. */
const namesOf = (variables) => new Proxy({ variables, assigned: undefined }, handler);

module.exports = { namesOf, NOTHING };
