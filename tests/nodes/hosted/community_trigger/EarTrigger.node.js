// A trigger that asks a server what to do, and tells it what it has done.
"use strict";

class EarTrigger {
  description = {
    displayName: "Ear",
    name: "earTrigger",
    group: ["trigger"],
    version: 1,
    defaults: { name: "Ear" },
    inputs: [],
    outputs: ["main"],
    properties: [{ displayName: "URL", name: "url", type: "string", default: "" }],
  };

  async trigger() {
    const url = this.getNodeParameter("url");
    const say = (what) => this.helpers.httpRequest({ url: `${url}/${what}`, json: true });
    const data = this.getWorkflowStaticData("node");
    const deeds = {
      emit: async (json) => {
        const done = this.helpers.createDeferredPromise();
        this.emit([[{ json: { ...json, before: data.count ?? 0 } }]], undefined, done);
        data.count = (data.count ?? 0) + 1;
        await say(`ended-${(await done.promise).status}`);
      },
      circle: async (json) => {
        try {
          this.emit([[{ json: Object.assign(json, { json }) }]]);
        } finally {
          await say("acknowledged");
        }
      },
      complain: () => this.emitError(new Error("The line is down")),
      spin() {
        for (;;);
      },
    };
    setImmediate(async () => {
      for (const each of await say("deeds")) await deeds[each.deed](each);
    });
    return { closeFunction: () => say("closed") };
  }
}

module.exports = { EarTrigger };
