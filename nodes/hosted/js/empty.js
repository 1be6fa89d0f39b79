// Installed in place of each package that is never used. Others may still extend its classes.
"use strict";

module.exports = new Proxy(
  {},
  { get: (_, name) => (/^[A-Z]/.test(String(name)) ? class {} : undefined) },
);
