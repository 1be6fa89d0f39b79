"use strict";

class ProbeApi {
  name = "probeApi";
  displayName = "Probe";
  properties = [
    { name: "key", type: "string", default: "" },
    { name: "stage", type: "options", default: "test", options: [{ value: "production" }] },
  ];
  authenticate = {
    type: "generic",
    properties: { headers: { "X-Key": "={{ $credentials.key }}" } },
  };
}

module.exports = { ProbeApi };
