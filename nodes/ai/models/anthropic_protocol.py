"""The Messages API, through Anthropic's SDK."""

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from ...sdk.host import Payloads
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject
from ..drafts import is_stream
from ..failures import broken_off, failed_generation, refused
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall
from .chat_model import ChatProtocol, arguments_object, asked_at, inline_data, is_pdf

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from anthropic.types import ContentBlock
    from anthropic.types import Message as Reply

_THINKING = ("thinking", "redacted_thinking")
"""Blocks that must come back unchanged with the results of the calls that they led to."""

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
_FAILED = ("error", "pause_turn", "schema_enforcement_failed")


async def _complete(
    client: "AsyncAnthropic",
    prompt: Prompt,
    payloads: Payloads,
    draft: Draft | None,
    *,
    streams: bool,
) -> Completion:
    from anthropic import omit

    system = "\n\n".join(each.text for each in prompt.messages if each.role == "system")
    tools = [
        {"name": each.name, "description": each.description, "input_schema": each.schema}
        for each in prompt.tools
    ]
    request: dict[str, Any] = {
        "model": prompt.model,
        "max_tokens": prompt.options["max_tokens"],
        "system": system or omit,
        "messages": _turns(prompt.messages, payloads),
        "tools": tools or omit,
        "tool_choice": {"type": "any"} if prompt.must_call_tool else omit,
        "extra_body": prompt.options,
    }
    if draft is None and not streams:
        return _completion(cast(Any, await client.messages.create(**request)))
    return _completion(await _streamed(client, request, draft))


def messages_api(always_streams: bool) -> ChatProtocol:
    return ChatProtocol("messages", partial(_complete, streams=always_streams))


async def _streamed(
    client: "AsyncAnthropic", request: dict[str, Any], draft: Draft | None
) -> "Reply":
    from anthropic.types import Message as Reply

    async with client.messages.stream(**request) as events:
        if not is_stream(events.response.headers):
            return Reply.construct(**events.response.json())
        async for event in events:
            if event.type == "text" and draft is not None:
                draft.add(event.text)
            elif event.type == "message_stop":
                return await events.get_final_message()
    raise broken_off()


def _completion(reply: "Reply") -> Completion:
    if reply.stop_reason == "refusal":
        raise refused(reply.stop_details and reply.stop_details.explanation)
    if reply.stop_reason in _FAILED:
        raise failed_generation(f"Its reason to stop was: {reply.stop_reason}")
    blocks, usage = reply.content, reply.usage
    text = "".join(each.text for each in blocks if each.type == "text")
    calls = [ToolCall(each.id, each.name, each.input) for each in blocks if each.type == "tool_use"]
    kept: JsonObject = {}
    if calls and any(each.type in _THINKING for each in blocks):
        kept["blocks"] = [sent for each in blocks for sent in _sent_back(each)]
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    return Completion(
        Message("assistant", text, calls=calls, kept=kept),
        Tokens(usage.input_tokens + cached, usage.output_tokens),
        is_cut_short=reply.stop_reason in _CUT_SHORT,
    )


def _sent_back(block: "ContentBlock") -> list[JsonObject]:
    """Thinking may lie between the other blocks, and must keep its place among them."""
    if block.type == "text":
        return _text(block.text)
    if block.type == "tool_use":
        return [_tool_use(ToolCall(block.id, block.name, block.input))]
    return [block.to_dict()] if block.type in _THINKING else []


def _turns(messages: list[Message], payloads: Payloads) -> list[JsonObject]:
    """The results of one turn's calls are one message of the user. No message may be empty.

    The thinking of earlier exchanges is left out. Anthropic does not need it, and may refuse it
    once the messages before it have changed, as they do whenever a memory's window moves.
    """
    question = asked_at(messages)
    blocks = [
        ("assistant" if message.role == "assistant" else "user", block)
        for at, message in enumerate(messages)
        if message.role != "system"
        for block in _blocks(message, message.kept if at > question else {}, payloads)
    ]
    return [
        {"role": role, "content": [block for _, block in group]}
        for role, group in groupby(blocks, key=lambda each: each[0])
    ]


def _blocks(message: Message, kept: JsonObject, payloads: Payloads) -> list[JsonObject]:
    if message.role == "tool":
        result = {"tool_use_id": message.answers, "content": message.text}
        return [{"type": "tool_result", **result, "is_error": message.is_error}]
    return kept.get("blocks") or [
        *kept.get("thinking", ()),  # as earlier releases recorded it
        *(_attachment(each, payloads) for each in message.attachments),
        *_text(message.text),
        *(_tool_use(each) for each in message.calls),
    ]


def _text(text: str) -> list[JsonObject]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _tool_use(call: ToolCall) -> JsonObject:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)}


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    if (inline := inline_data(attachment, payloads)) is None:
        return {"type": "image", "source": {"type": "url", "url": attachment.source}}
    data = {"type": "base64", "media_type": inline.mime_type, "data": inline.base64}
    return {"type": "document" if is_pdf(inline) else "image", "source": data}
