// An app trigger with two addresses, which passes on the file that it is sent.
"use strict";

class DoorTrigger {
  description = {
    displayName: "Door",
    name: "doorTrigger",
    group: ["trigger"],
    version: 1,
    defaults: { name: "Door" },
    inputs: [],
    outputs: ["main"],
    properties: [],
    webhooks: [
      { name: "default", httpMethod: "POST", path: "front" },
      { name: "setup", httpMethod: "POST", path: "back" },
    ],
  };

  async webhook() {
    const { data, files } = this.getBodyData();
    const { filepath, originalFilename, mimetype } = files.parcel;
    const parcel = await this.nodeHelpers.copyBinaryFile(filepath, originalFilename, mimetype);
    const json = { ...data, at: this.getWebhookName(), filepath };
    return { workflowData: [[{ json, binary: { parcel } }]] };
  }
}

module.exports = { DoorTrigger };
