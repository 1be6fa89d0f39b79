// FormData, with text values.
"use strict";

class FormData {
  #fields = [];

  append(name, value) {
    this.#fields.push([String(name), String(value)]);
  }

  /** Takes the place of the first field of that name, and removes the others. */
  set(name, value) {
    const first = this.#fields.findIndex(([key]) => key === String(name));
    this.delete(name);
    this.#fields.splice(first < 0 ? this.#fields.length : first, 0, [String(name), String(value)]);
  }

  delete(name) {
    this.#fields = this.#fields.filter(([key]) => key !== String(name));
  }

  getAll(name) {
    return this.#fields.filter(([key]) => key === String(name)).map(([, value]) => value);
  }

  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  has(name) {
    return this.get(name) !== null;
  }

  entries() {
    return this.#fields.values().map((field) => [...field]);
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  forEach(visit) {
    for (const [name, value] of this) visit(value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

module.exports = { FormData };
