// Messages, documents and vectors, in stepfold's shapes and in LangChain's.
"use strict";

const { langchain } = require("./langchain");

const ROLES = { human: "user", ai: "assistant", tool: "tool", system: "system" };
const REASONING = "reasoning_for_stepfold";

function textOf(content) {
  if (!Array.isArray(content)) return String(content ?? "");
  const texts = content.map((part) => (part?.type === "text" ? part.text : part));
  return texts.filter((each) => typeof each === "string").join("");
}

/** `files` are the addresses of its attachments. */
function toMessage(given, files = []) {
  const { AIMessage, HumanMessage, SystemMessage, ToolMessage } = langchain(
    "@langchain/core/messages",
  );
  const { role, text = "", calls = [], answers, kept, keptFor, shown } = given;
  // A memory stores these with the message, so a model's reasoning comes back from it.
  const reasoning = keptFor && { kept, keptFor, ofCalls: calls.map((call) => call.kept ?? {}) };
  const images = files.map((url) => ({ type: "image_url", image_url: { url } }));
  const fields = {
    content: images.length > 0 ? [{ type: "text", text }, ...images] : text,
    additional_kwargs: { ...(shown && { shown }), ...(reasoning && { [REASONING]: reasoning }) },
  };
  if (role === "tool") return new ToolMessage({ ...fields, tool_call_id: answers });
  if (role !== "assistant") return new (role === "user" ? HumanMessage : SystemMessage)(fields);
  const tool_calls = calls.map(({ id, name, arguments: args }) => ({
    type: "tool_call",
    id,
    name,
    args: typeof args === "object" && args ? args : {},
  }));
  return new AIMessage({ ...fields, tool_calls });
}

/** A tool's result is given the name of its call, by which some vendors know it. */
function toMessages(messages, files = []) {
  const names = new Map(messages.flatMap((each) => each.calls ?? []).map((c) => [c.id, c.name]));
  return messages.map((each, at) => {
    const message = toMessage(each, files[at]);
    return each.role === "tool" ? Object.assign(message, { name: names.get(each.answers) }) : message;
  });
}

function fromMessage(message) {
  const { content, tool_calls = [], invalid_tool_calls = [], additional_kwargs } = message;
  const images = Array.isArray(content) ? content.filter((part) => part?.image_url) : [];
  const { kept, keptFor, ofCalls } = additional_kwargs?.[REASONING] ?? {};
  return {
    role: ROLES[message.getType?.() ?? message._getType()] ?? "user",
    text: textOf(content),
    attachments: images.map(({ image_url }) => ({ source: image_url.url ?? image_url })),
    calls: [...tool_calls, ...invalid_tool_calls].map(({ id, name, args }, at) => ({
      id: id ?? "",
      name: name ?? "",
      arguments: args ?? {},
      kept: ofCalls?.[at],
    })),
    answers: message.tool_call_id,
    kept,
    keptFor,
    shown: additional_kwargs?.shown,
  };
}

const toDocument = (fields) => new (langchain("@langchain/core/documents").Document)(fields);

const fromDocument = ({ pageContent, metadata, id }) => ({
  pageContent: String(pageContent ?? ""),
  metadata: metadata ?? {},
  id: id == null ? undefined : String(id),
});

/** A vector crosses as 32-bit floats, in base64. */
const toVector = (text) => [...new Float32Array(new Uint8Array(Buffer.from(text, "base64")).buffer)];

function fromVector(floats) {
  if (!floats?.length || !floats.every(Number.isFinite)) {
    throw new Error("The model's vectors are empty, or not numbers");
  }
  return Buffer.from(Float32Array.from(floats).buffer).toString("base64");
}

/** The JSON Schema of a tool's arguments. */
function schemaOf(tool) {
  const { toJsonSchema } = langchain("@langchain/core/utils/json_schema");
  const schema = { ...(tool.schema && toJsonSchema(tool.schema)) };
  delete schema.$schema;
  // The schema of a tool that takes text lets a model leave that out, though the tool needs it.
  const isText = Object.keys(schema.properties ?? {}).join() === "input" && !schema.required;
  return { type: "object", ...schema, ...(isText && { required: ["input"] }) };
}

module.exports = {
  ...{ fromDocument, fromMessage, fromVector, schemaOf },
  ...{ toDocument, toMessage, toMessages, toVector },
};
