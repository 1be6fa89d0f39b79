"use strict";

module.exports = (name, inputs, outputs, properties = []) => ({
  ...{ name, displayName: name, group: ["transform"], version: 1, description: name },
  ...{ defaults: { name }, inputs, outputs, properties },
});
