// The sub-nodes of a hosted node, as LangChain's objects. ../../ai/sub_nodes.py does their work.
"use strict";

const { hash } = require("node:crypto");
const { drawAnew } = require("../chance");
const { reportOpenSockets } = require("../own_sockets");
const { ask, within } = require("../scope");
const { langchain } = require("./langchain");
const { adaptStore } = require("./stores");
const { lendTools } = require("./tools");
const { fromDocument, fromMessage, toDocument, toMessage, toMessages, toVector } = require("./values");

const CHARACTERS_PER_TOKEN = 4;

/** By stand-in, the name of its node. */
const names = new WeakMap();

/** An object of one of LangChain's abstract classes, which has these methods. */
const implementing = (module, name, methods, ...given) =>
  Object.assign(new (langchain(module)[name])(...given), methods);

function toolOf(given) {
  const { convertToOpenAITool } = langchain("@langchain/core/utils/function_calling");
  const { name, description = "", parameters } = convertToOpenAITool(given).function;
  return { name, description, schema: parameters };
}

function chatModel(use) {
  const { BaseChatModel } = langchain("@langchain/core/language_models/chat_models");
  class AttachedModel extends BaseChatModel {
    _llmType() {
      return "stepfold";
    }

    /** LangChain would download a tokenizer. */
    async getNumTokens(content) {
      return Math.ceil(JSON.stringify(content).length / CHARACTERS_PER_TOKEN);
    }

    bindTools(tools, more) {
      return this.withConfig({ tools, ...more });
    }

    async _generate(messages, { tools = [], stop = [] }) {
      const said = await use("chat", { messages: messages.map(fromMessage), tools: tools.map(toolOf) });
      // The older agents rely on this, or the model would make up their tools' results.
      const text = stop.reduce((rest, mark) => rest.split(mark)[0], said.text ?? "");
      return { generations: [{ text, message: toMessage({ ...said, text }) }] };
    }
  }
  return new AttachedModel({});
}

function embeddings(use, job) {
  const methods = {
    embedQuery: async (text) => toVector(await use("embedQuery", { text })),
    async embedDocuments(texts) {
      const vectors = await use("embed", { texts });
      // A store draws the ids of these documents next. Whatever was drawn before must not shift
      // them, or after a crash they could be those of an earlier batch.
      drawAnew();
      job.embeddedBatches++;
      reportOpenSockets(job);
      return vectors.map(toVector);
    },
  };
  return implementing("@langchain/core/embeddings", "Embeddings", methods, {});
}

function loader(use) {
  const processItem = async (_, item) => (await use("load", { item })).map(toDocument);
  const processAll = async (items = []) => (await Promise.all(items.map(processItem))).flat();
  return implementing("@n8n/ai-utilities", "N8nJsonLoader", { processItem, processAll });
}

function splitter(use) {
  const splitDocuments = async (documents) =>
    (await use("split", { documents: documents.map(fromDocument) })).map(toDocument);
  const splitText = async (pageContent) =>
    (await splitDocuments([{ pageContent }])).map((each) => each.pageContent);
  return implementing("@langchain/textsplitters", "TextSplitter", { splitDocuments, splitText });
}

function memory(use) {
  const addMessages = async (all) => void (await use("remember", { messages: all.map(fromMessage) }));
  const chatHistory = implementing("@langchain/core/chat_history", "BaseListChatMessageHistory", {
    getMessages: async () => toMessages(await use("recallWhole")),
    addMessage: (message) => addMessages([message]),
    addMessages,
    clear: async () => void (await use("forget")),
  });
  const loadMemoryVariables = async () => ({ chat_history: toMessages(await use("recall")) });
  const keys = { memoryKey: "chat_history", inputKey: "input", outputKey: "output" };
  const fields = { ...keys, chatHistory, returnMessages: true };
  return implementing("@langchain/classic/memory", "BufferMemory", { loadMemoryVariables }, fields);
}

async function outputParser(use) {
  const instructions = await use("instructions");
  return implementing("@langchain/core/output_parsers", "BaseOutputParser", {
    lc_namespace: ["stepfold"],
    getFormatInstructions: () => instructions,
    parse: (text) => use("parse", { text }),
  });
}

function reranker(use) {
  async function compressDocuments(documents, text) {
    const found = await use("rerank", { text, documents: documents.map(fromDocument) });
    return found.map(({ document, score }) =>
      toDocument({ ...document, metadata: { ...document.metadata, relevanceScore: score } }),
    );
  }
  const module = "@langchain/core/retrievers/document_compressors";
  return implementing(module, "BaseDocumentCompressor", { compressDocuments });
}

const retriever = (use) =>
  implementing("@langchain/core/retrievers", "BaseRetriever", {
    lc_namespace: ["stepfold"],
    _getRelevantDocuments: async (text) => (await use("retrieve", { text })).map(toDocument),
  });

function vectorStore(use) {
  class AttachedStore extends langchain("@langchain/core/vectorstores").VectorStore {
    _vectorstoreType() {
      return "stepfold";
    }

    async similaritySearchWithScore(text, count = 4) {
      const found = await use("search", { text, count });
      return found.map(({ document, score }) => [toDocument(document), score]);
    }

    async similaritySearch(text, count) {
      return (await this.similaritySearchWithScore(text, count)).map(([document]) => document);
    }
  }
  return new AttachedStore(undefined, {});
}

const STAND_INS = {
  ai_document: loader,
  ai_embedding: embeddings,
  ai_languageModel: chatModel,
  ai_memory: memory,
  ai_outputParser: outputParser,
  ai_reranker: reranker,
  ai_retriever: retriever,
  ai_textSplitter: splitter,
  ai_vectorStore: vectorStore,
};

/** Gives a promise of the first call of a tool that has no result yet. */
function attachSubNodes(job, context, given) {
  const { attached = {}, chatTrigger } = given;
  const tools = lendTools(job.node, given);
  const repeats = new Map();
  adaptStore(job, context);

  function use(question) {
    const key = hash("sha256", JSON.stringify(question));
    repeats.set(key, (repeats.get(key) ?? -1) + 1);
    // LangChain's queues may run a callback in the scope of another job.
    return within({ job }, () => ask("use", { ...question, repeat: repeats.get(key) }));
  }

  async function standIn(kind, node, item) {
    if (!STAND_INS[kind]) throw new Error(`A sub-node that is attached as ${kind} is not supported`);
    const useIt = (method, more) => use({ kind, node, item, method, ...more });
    const made = await STAND_INS[kind](useIt, job);
    names.set(made, node);
    return made;
  }

  context.getChatTrigger = () => (chatTrigger ? { name: chatTrigger } : null);
  context.getInputConnectionData = async (kind, item = 0) => {
    if (kind === "ai_tool") return tools.standIns();
    const inputs = context.getNodeInputs().filter(({ type }) => type === kind);
    const nodes = attached[kind] ?? [];
    const lacking = nodes.length === 0 && inputs.find(({ required }) => required);
    if (lacking) throw new Error(`No ${lacking.displayName || kind} is attached to the node`);
    const all = await Promise.all(nodes.map((node) => standIn(kind, node, item)));
    const most = inputs.reduce((sum, { maxConnections = 0 }) => sum + maxConnections, 0);
    // n8n lists them from the last input to the first.
    return most === 1 ? all[0] : all.reverse();
  };
  return tools.called;
}

module.exports = { attachSubNodes, nodeOf: (standIn) => names.get(standIn) };
