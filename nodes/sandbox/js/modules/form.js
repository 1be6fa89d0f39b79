// FormData, with text values. Its methods are then just those of URLSearchParams.
"use strict";

class FormData {
  static {
    for (const name of ["append", "delete", "entries", "get", "getAll", "has", "keys", "set", "values"]) {
      this.prototype[name] = function (...given) {
        return this.#fields[name](...given);
      };
    }
  }

  #fields = new (require("./url").URLSearchParams)();

  forEach(visit) {
    for (const [name, value] of this) visit(value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

module.exports = { FormData };
