// What `$execution` gives.
"use strict";

const { ask } = require("../sandbox/host");

function executionOf(data) {
  const set = (key, value) => void ask("setLabel", key, value);
  return {
    id: data.fact("about").runId,
    mode: "production",
    get resumeUrl() {
      return data.fact("resumeUrl", "webhook");
    },
    get resumeFormUrl() {
      return data.fact("resumeUrl", "form");
    },
    customData: Object.defineProperties(
      {},
      {
        set: { value: set },
        setAll: { value: (labels) => Object.entries(labels).forEach((label) => set(...label)) },
        get: { value: (key) => ask("labels")[String(key).slice(0, 50)] },
        getAll: { value: () => ask("labels") },
      },
    ),
  };
}

module.exports = { executionOf };
