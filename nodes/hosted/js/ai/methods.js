// What stepfold may ask of the LangChain object that a sub-node supplies. See ../../ai/adapters.py.
// Each method is given that object, its arguments and the job.
"use strict";

const { ask } = require("../scope");
const { nodeOf } = require("./attached");
const { changeOnServer, clear } = require("./memories");
const { fromDocument, fromMessage, fromVector, schemaOf, toDocument, toMessages } = require("./values");

const CUT_SHORT = /^(length|max_tokens|max_output_tokens)$/i;
/** Reasons to stop that leave no answer: a failed generation, a refusal or a content filter. */
const NO_ANSWER = /abort|error|malformed|refusal|content_filter|safety|recitation|prohibited/i;

async function load(loader, _, job) {
  const documents = loader.processItem ? await loader.processItem(job.inputs[0][0], 0) : loader;
  return documents.map(fromDocument);
}

const split = async (splitter, { documents }) =>
  (await splitter.splitDocuments(documents.map(toDocument))).map(fromDocument);

async function embed(model, { texts }) {
  const vectors = await model.embedDocuments(texts);
  if (vectors.length === texts.length) return vectors.map(fromVector);
  throw new Error(`The model gave ${vectors.length} vectors for ${texts.length} texts`);
}

const embedQuery = async (model, { text }) => fromVector(await model.embedQuery(text));

async function rerank(reranker, { text, documents }) {
  const ranked = await reranker.compressDocuments(documents.map(toDocument), text);
  return ranked.map(({ metadata: { relevanceScore, ...metadata } = {}, ...document }) => ({
    document: fromDocument({ ...document, metadata }),
    score: relevanceScore ?? 0,
  }));
}

/** A store that has a reranker supplies both. */
async function search(supplied, { text, count }) {
  const { reranker, vectorStore = supplied } = supplied;
  // n8n's stores apply the node's filter in this method, and some only here.
  const documents = (await vectorStore.similaritySearch(text, count)).map(fromDocument);
  if (reranker && documents.length > 0) return rerank(reranker, { text, documents });
  return documents.map((document) => ({ document, score: 0 }));
}

const retrieve = async (retriever, { text }) => (await retriever.invoke(text)).map(fromDocument);

/** Zep and Motorhead have only a copy there, and reach their server when a turn is saved. */
const hasOwnHistory = ({ chatHistory }) =>
  chatHistory && !chatHistory.lc_namespace?.includes("in_memory");

async function recall(memory, { isWhole }) {
  if (isWhole && hasOwnHistory(memory)) {
    return (await memory.chatHistory.getMessages()).map(fromMessage);
  }
  const [found = []] = Object.values(await memory.loadMemoryVariables({}));
  return typeof found === "string" ? [{ role: "system", text: found }] : found.map(fromMessage);
}

/** Each message is marked with the call's key, so a call that is sent again adds only the rest. */
async function remember(memory, { messages, key }) {
  if (!hasOwnHistory(memory)) {
    // It keeps no such mark, so it must not be sent again, by stepfold or by the memory's client.
    if (key) await ask("unmarkedWrite");
    const last = (role) => messages.findLast((each) => each.role === role)?.text ?? "";
    const save = () => memory.saveContext({ input: last("user") }, { output: last("assistant") });
    await changeOnServer(memory, save);
    return true;
  }
  const stored = key ? await memory.chatHistory.getMessages() : [];
  const done = stored.filter((each) => each.additional_kwargs?.idempotency_key === key).length;
  for (const message of toMessages(messages).slice(done)) {
    message.additional_kwargs.idempotency_key = key;
    await memory.chatHistory.addMessage(message);
  }
  return true;
}

async function forget(memory) {
  if (hasOwnHistory(memory)) await memory.chatHistory.clear();
  else await changeOnServer(memory, () => clear(memory));
  return true;
}

/** The name of the attached model that it supplies as its own, if that is what it does. */
const choose = (model) => nodeOf(model) ?? "";

function withTools(model, { tools = [], mustCallTool }) {
  if (tools.length === 0) return model;
  if (!model.bindTools) throw new Error("The model cannot call tools. Attach a chat model");
  const offered = tools.map(({ name, description, schema }) => ({
    type: "function",
    function: { name, description, parameters: schema },
  }));
  return model.bindTools(offered, mustCallTool ? { tool_choice: "any" } : {});
}

async function chat(model, { prompt, files }) {
  const messages = toMessages(prompt.messages, files).map((each, at) =>
    Object.assign(each, { additional_kwargs: {} }, prompt.messages[at].kept?.langchain),
  );
  const said = await withTools(model, prompt).invoke(messages);
  if (typeof said === "string") return { message: { role: "assistant", text: said }, tokens: {} };
  const { content, additional_kwargs, response_metadata: facts = {}, usage_metadata: usage } = said;
  const message = { ...fromMessage(said), role: "assistant" };
  // A vendor may want its reasoning back with the results of the calls.
  if (message.calls.length > 0) message.kept = { langchain: { content, additional_kwargs } };
  const reason = facts.finish_reason ?? facts.finishReason ?? facts.stop_reason ?? facts.stopReason;
  const ending = reason ?? additional_kwargs?.finishReason ?? "";
  if (NO_ANSWER.test(ending)) {
    throw new Error(`The model gave no answer. Its reason to stop was: ${ending}`);
  }
  return {
    message,
    tokens: { input: usage?.input_tokens ?? 0, output: usage?.output_tokens ?? 0 },
    isCutShort: CUT_SHORT.test(ending),
  };
}

const toolsIn = (supplied) => [supplied.tools ?? supplied].flat();

const listTools = (supplied) =>
  toolsIn(supplied).map((tool) => ({
    name: tool.name,
    description: tool.description ?? "",
    schema: schemaOf(tool),
  }));

function callTool(supplied, call) {
  const tool = toolsIn(supplied).find(({ name }) => name === call.name);
  if (!tool) throw new Error(`The node no longer has a tool named ${call.name}`);
  return tool.invoke(call.arguments);
}

module.exports = {
  ...{ callTool, chat, choose, embed, embedQuery, forget, listTools, load },
  ...{ recall, remember, rerank, retrieve, search, split },
};
