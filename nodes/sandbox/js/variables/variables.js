// The `$` variables of one item, for expressions and for Code.
"use strict";

const { ExpressionError } = require("../sandbox/errors");
const { ask } = require("../sandbox/host");
const { copyOf } = require("./copies");
const { listOf } = require("./lazy-list");
const { NodeByPosition, NodeReference, filesWithoutData, inputOf } = require("./nodes");

function jmespath(value, query) {
  if (typeof value !== "object" || typeof query !== "string") {
    throw new ExpressionError("$jmespath needs an object or a list, and a query");
  }
  return require("jmespath").search(value, query);
}

/** The other names that n8n has for a variable. */
const ALIASES = {
  $fromAI: ["$fromAi", "$fromai"],
  $itemIndex: ["$position", "$thisItemIndex"],
  $jmespath: ["$jmesPath"],
  $json: ["$data"],
  $runIndex: ["$thisRunIndex"],
};

class Variables {
  static {
    for (const [name, aliases] of Object.entries(ALIASES)) {
      const getter = Object.getOwnPropertyDescriptor(this.prototype, name);
      for (const alias of aliases) Object.defineProperty(this.prototype, alias, getter);
    }
  }

  static NAMES = new Set(Object.getOwnPropertyNames(this.prototype).filter((name) => /^[$A-Z]/.test(name)));

  #copies;
  #now;

  constructor(data, index, defaultRun = -1, copies = undefined) {
    this.data = data;
    this.index = index;
    this.defaultRun = defaultRun;
    this.#copies = copies;
  }

  /** For an expression that might change what it reads, which the others must not see. */
  onCopies() {
    return new Variables(this.data, this.index, this.defaultRun, new Map());
  }

  lend(value) {
    return this.#copies ? copyOf(value, this.#copies) : value;
  }

  /** All of a batch's items. A copy of a long list is made only as far as it is read. */
  lendAll(batch) {
    if (!this.#copies) return batch.all();
    if (!this.#copies.has(batch)) {
      const copyAll = () => this.lend(batch.everyItem());
      this.#copies.set(batch, listOf(batch.count, (position) => this.lend(batch.at(position)), copyAll));
    }
    return this.#copies.get(batch);
  }

  fact(...question) {
    return this.lend(this.data.fact(...question));
  }

  /** A name that the node adds, such as `$response`. */
  extra(name) {
    return Object.hasOwn(this.data.extra, name) ? this.lend(this.data.extra[name]) : undefined;
  }

  render(text, index = this.index) {
    const parts = this.data.fact("templateParts", text);
    return require("../expressions/template").prepare(parts)(new Variables(this.data, index));
  }

  /** A node's parameters, each evaluated when it is read. */
  parametersOf(node) {
    const evaluated = (raw) => {
      const value = raw?.__rl ? raw.value : raw;
      return typeof value === "string" && value.startsWith("=") ? this.render(value.slice(1)) : value;
    };
    const parameters = {};
    for (const [name, raw] of Object.entries(this.fact("parameters", node))) {
      Object.defineProperty(parameters, name, { get: () => evaluated(raw), enumerable: true });
    }
    return parameters;
  }

  get #about() {
    return this.fact("about");
  }

  get #item() {
    const item = this.$thisItem;
    if (!item) throw new ExpressionError(`The node has no input item ${this.index}`);
    return item;
  }

  // The input.

  get $json() {
    return this.#item.json;
  }

  get $binary() {
    return filesWithoutData(this.#item);
  }

  get $thisItem() {
    return this.lend(this.data.input.at(this.index));
  }

  get $input() {
    return inputOf(this);
  }

  get $itemIndex() {
    return this.index;
  }

  get $prevNode() {
    return this.#about.previous;
  }

  // Other nodes.

  get $() {
    return (name) => new NodeReference(this, String(name || this.$prevNode.name));
  }

  get $node() {
    const get = (_, name) => (typeof name === "string" ? new NodeByPosition(this, name) : undefined);
    return new Proxy({}, { get });
  }

  get $items() {
    return (name, output, run) => {
      if (name !== undefined) return this.lendAll(this.data.output(name, output || 0, run));
      const items = this.$input.all();
      return this.#about.previousRanOnce ? items.slice(0, 1) : items;
    };
  }

  get $item() {
    return (index, run) => new Variables(this.data, Number(index), run, this.#copies);
  }

  get $getPairedItem() {
    return (name, source, link) => this.lend(this.data.trace(name, source, link?.item ?? link));
  }

  // This node, its workflow and its run.

  get $runIndex() {
    return this.data.runIndex;
  }

  get $parameter() {
    return this.parametersOf(this.#about.node.name);
  }

  get $rawParameter() {
    return this.fact("parameters", this.#about.node.name);
  }

  get $nodeId() {
    return this.#about.node.id ?? undefined;
  }

  get $nodeVersion() {
    return this.#about.node.version;
  }

  get $webhookId() {
    return this.#about.node.webhookId ?? undefined;
  }

  get $workflow() {
    return this.#about.workflow;
  }

  get $mode() {
    return this.#about.mode;
  }

  get $execution() {
    return require("./execution").executionOf(this.data);
  }

  get $executionId() {
    return this.#about.runId;
  }

  get $resumeWebhookUrl() {
    return this.data.fact("resumeUrl", "webhook");
  }

  get $vars() {
    return this.fact("vars");
  }

  /** A credential's own fields, of which a node has none. */
  get $self() {
    return {};
  }

  get $env() {
    const get = (_, name) => (typeof name === "string" ? (ask("env", name) ?? undefined) : undefined);
    return new Proxy({}, { get });
  }

  // Time.

  get $now() {
    return (this.#now ??= this.DateTime.now());
  }

  get $today() {
    return this.$now.startOf("day");
  }

  get DateTime() {
    return require("luxon").DateTime;
  }

  get Duration() {
    return require("luxon").Duration;
  }

  get Interval() {
    return require("luxon").Interval;
  }

  // Functions.

  get $jmespath() {
    return jmespath;
  }

  get $evaluateExpression() {
    return (text, index) => this.render(String(text), index || this.index);
  }

  /** What a model gave its tool is in the input item. */
  get $fromAI() {
    return (name, _description, _type, fallback) => {
      if (!/^[\w-]{1,64}$/.test(name ?? "")) {
        throw new ExpressionError("$fromAI needs a key of 1 to 64 letters, digits, _ or -");
      }
      const own = (holder) => (Object.hasOwn(Object(holder), name) ? holder[name] : undefined);
      const { toolCall } = this.$json;
      if (toolCall?.arguments) return own(toolCall.arguments) ?? fallback;
      return own(this.$json.query) ?? own(this.$json) ?? fallback;
    };
  }

  get $tool() {
    const given = this.extra("$tool");
    return given ?? { name: this.$fromAI("tool"), parameters: legible(this.$fromAI("toolParameters")) };
  }
}

/** Within text it is its JSON, since "[object Object]" would leave a reviewer to approve blindly. */
function legible(value) {
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  return Object.defineProperty({ ...value }, Symbol.toPrimitive, { value: () => JSON.stringify(value) });
}

module.exports = { Variables };
