// A list whose length and single elements cost nothing until they are read. Any other use fills it.
"use strict";

const MAX_PLAIN_LENGTH = 32;
const INDEX = /^(0|[1-9]\d*)$/;
/** Reading these does not fill the list. The two methods then read only the elements they give. */
const HARMLESS = new Set(["at", "slice", "constructor", "then"]);
const FILLING_TRAPS = [
  ...["defineProperty", "deleteProperty", "getOwnPropertyDescriptor", "ownKeys"],
  ...["preventExtensions", "set", "setPrototypeOf"],
];

/** `at` and `all` must give the same elements, whenever they are called. */
function listOf(length, at, all) {
  if (length <= MAX_PLAIN_LENGTH) return all();
  const list = [];
  let isFilled = false;
  const isUnread = (key) => !isFilled && typeof key === "string" && INDEX.test(key);

  function filled() {
    if (!isFilled) for (const element of all()) list[list.length] = element;
    isFilled = true;
    return list;
  }

  /** It runs on the real array, at full speed. */
  const direct = (method) =>
    function (...given) {
      const result = Reflect.apply(method, this === lazy ? list : this, given);
      return result === list ? lazy : result;
    };

  const handler = {
    get(_, key) {
      if (isUnread(key)) return at(Number(key));
      if (key === "length") return isFilled ? list.length : length;
      if (HARMLESS.has(key)) return list[key];
      const value = filled()[key];
      return typeof value === "function" && !Object.hasOwn(list, key) ? direct(value) : value;
    },
    has: (_, key) => (isUnread(key) ? Number(key) < length : key in list),
  };
  for (const trap of FILLING_TRAPS) handler[trap] = (_, ...given) => Reflect[trap](filled(), ...given);
  const lazy = new Proxy(list, handler);
  return lazy;
}

module.exports = { listOf };
