// Approvals inside Slack and Telegram. What n8n would derive from its instance's secret comes from
// ../buttons.py, so that it is the same in every process and is good for one wait.
"use strict";

const path = require("node:path");
const { HOME, around, installed, nodeModule } = require("./n8n");
const { askNow } = require("./scope");
const { heard } = require("./warnings");

const coreUtility = (name) =>
  installed(path.join(HOME, "node_modules", "n8n-core", "dist", "utils", name));

const isPress = (request) => Object.hasOwn(request.query, "button");

function takeOverReferences() {
  Object.assign(coreUtility("hitl-callback-reference"), {
    buildHitlCallbackReference: (_run, decision) => askNow("buttonReference", decision),
    isSlackInteractionRequest: isPress,
    isTelegramInteractionRequest: isPress,
  });
}

/** Without buttons the node sends links, and anyone in the chat can follow those. */
async function keepingApprovers(prepare, context) {
  const hasButtons = await prepare(heard(context));
  const given = (name, otherwise) => context.getNodeParameter(name, 0, otherwise);
  const isWanted = given("chatApproval", false) && given("responseType", "approval") === "approval";
  if (isWanted && !hasButtons && String(given("approverIds", "")).trim()) {
    throw new Error(
      "Only buttons can be kept to the listed approvers, and the bot's webhook could not be set " +
        "up for them. It needs a public HTTPS address as --base-url",
    );
  }
  return hasButtons;
}

function takeOverTelegram() {
  nodeModule("Telegram/hitl/tokens").deriveHitlSecretToken = (token) => askNow("botSecret", token);
  // The node finds the fixed address by cutting this from a resume URL, and ours names no node.
  coreUtility("signature-helpers").buildResumeUrlSuffix = (run) => `/${run}`;
  around(nodeModule("Telegram/hitl/setup"), "prepareChatApproval", keepingApprovers);
}

module.exports = { takeOverReferences, takeOverTelegram };
