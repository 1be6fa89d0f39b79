"""Chat Completions, through OpenAI's SDK."""

from typing import TYPE_CHECKING, Any, cast

from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.json_input import json_or
from ...sdk.values import JsonObject, Value, is_object, stringify
from ..drafts import Draft, is_stream
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall, ToolDefinition
from .chat_model import in_base64
from .openai_chunks import gathered, text_in

if TYPE_CHECKING:
    from openai import AsyncOpenAI, BaseModel
    from openai.types.chat import ChatCompletion, ChatCompletionMessageFunctionToolCall

_KEPT = ("extra_content", "reasoning_content", "reasoning_details")
"""Gemini, DeepSeek and OpenRouter refuse a tool's result without the reasoning that led to it."""


async def complete(
    client: "AsyncOpenAI", prompt: Prompt, payloads: Payloads, draft: Draft | None
) -> Completion:
    from openai import omit
    from openai.types.chat import ChatCompletion

    request: dict[str, Any] = {
        "model": prompt.model,
        "messages": [_message(each, payloads) for each in prompt.messages],
        "tools": [_tool(each) for each in prompt.tools] or omit,
        "tool_choice": "required" if prompt.must_call_tool else omit,
        "extra_body": prompt.options,
    }
    create = client.chat.completions.create
    if draft is None:
        return _completion(cast(Any, await create(**request)))
    async with await create(
        stream=True, stream_options={"include_usage": True}, **request
    ) as chunks:
        response = chunks.response
        reply = await gathered(chunks, draft) if is_stream(response.headers) else response.json()
    return _completion(ChatCompletion.construct(**reply))


def _completion(reply: "ChatCompletion") -> Completion:
    choice = reply.choices[0]
    said = choice.message
    calls = [_call(each) for each in said.tool_calls or () if each.type != "custom"]
    text = text_in(said.content) or text_in(said.refusal)
    if choice.finish_reason == "content_filter" and not (text or calls):
        raise NodeError("The vendor's content filter withheld the model's reply")
    usage = reply.usage
    return Completion(
        Message("assistant", text, calls=calls, kept=_kept(said) if calls else {}),
        Tokens(usage.prompt_tokens or 0, usage.completion_tokens or 0) if usage else Tokens(),
        is_cut_short=choice.finish_reason == "length",
    )


def _tool(tool: ToolDefinition) -> JsonObject:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _message(message: Message, payloads: Payloads) -> JsonObject:
    sent: JsonObject = {"role": message.role, "content": message.text}
    if message.attachments:
        text = [{"type": "text", "text": message.text}] if message.text else []
        sent["content"] = [*text, *(_attachment(each, payloads) for each in message.attachments)]
    if message.role == "tool":
        sent["tool_call_id"] = message.answers
    if message.calls:
        sent["tool_calls"] = [_sent_call(each) for each in message.calls]
    return sent | {name: message.kept[name] for name in _KEPT if name in message.kept}


def _sent_call(call: ToolCall) -> JsonObject:
    # Some servers refuse a conversation in which arguments are not an object.
    arguments = stringify(call.arguments if is_object(call.arguments) else {})
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function} | call.kept


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    source = url = attachment.source
    if not isinstance(source, str):
        url = f"data:{source.mime_type};base64,{in_base64(source, payloads)}"
        if source.mime_type == "application/pdf":
            name = source.file_name or "document.pdf"
            return {"type": "file", "file": {"filename": name, "file_data": url}}
    detail = {"detail": attachment.detail} if attachment.detail else {}
    return {"type": "image_url", "image_url": {"url": url, **detail}}


def _call(call: "ChatCompletionMessageFunctionToolCall") -> ToolCall:
    written: Value = call.function.arguments or {}
    arguments = json_or(written, written) if isinstance(written, str) else written
    return ToolCall(call.id or "", call.function.name, arguments, _kept(call))


def _kept(part: "BaseModel") -> JsonObject:
    return {name: value for name, value in (part.model_extra or {}).items() if name in _KEPT}
