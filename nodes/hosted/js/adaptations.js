// Changes to n8n's modules and drivers that last as long as the host. Each is made when a node first
// needs it, so that no other node pays for loading those modules.
"use strict";

const { adaptRedis } = require("./ai/stores");
const { takeOverReferences, takeOverTelegram } = require("./buttons");
const { readMysqlColumns, readPostgresColumns } = require("./columns");
const { standInForKafkaDriver } = require("./kafka");

/** Those that have yet to be made, each with the node types that need it. */
const pending = new Map([
  [adaptRedis, /^@n8n\/n8n-nodes-langchain\.vectorStoreRedis$/],
  [readMysqlColumns, /^n8n-nodes-base\.mySql/],
  [readPostgresColumns, /^n8n-nodes-base\.(postgres|timescaleDb|questDb|crateDb)/],
  [standInForKafkaDriver, /^n8n-nodes-base\.kafka$/],
  [takeOverReferences, /^n8n-nodes-base\.(slack|telegram)$/],
  [takeOverTelegram, /^n8n-nodes-base\.telegram(Trigger)?$/],
]);

function adaptFor(node) {
  for (const [change, types] of pending) {
    if (!types.test(node.type)) continue;
    change();
    pending.delete(change);
  }
}

module.exports = { adaptFor };
