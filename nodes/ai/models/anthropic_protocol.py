"""The Messages API, through Anthropic's SDK."""

from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.values import JsonObject, is_object
from ..drafts import Draft, is_stream
from ..failures import broken_off
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall
from .chat_model import in_base64

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic
    from anthropic.types import Message as Reply

_THINKING = ("thinking", "redacted_thinking")
"""Blocks that must come back unchanged with the results of the calls that they led to."""


async def complete(
    client: "AsyncAnthropic", prompt: Prompt, payloads: Payloads, draft: Draft | None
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
    if draft is None:
        return _completion(cast(Any, await client.messages.create(**request)))
    return _completion(await _streamed(client, request, draft))


async def _streamed(client: "AsyncAnthropic", request: dict[str, Any], draft: Draft) -> "Reply":
    from anthropic.types import Message as Reply

    async with client.messages.stream(**request) as events:
        if not is_stream(events.response.headers):
            return Reply.construct(**events.response.json())
        async for event in events:
            if event.type == "text":
                draft.add(event.text)
            elif event.type == "message_stop":
                return await events.get_final_message()
    raise broken_off()


def _completion(reply: "Reply") -> Completion:
    blocks, usage = reply.content, reply.usage
    text = "".join(each.text for each in blocks if each.type == "text")
    calls = [ToolCall(each.id, each.name, each.input) for each in blocks if each.type == "tool_use"]
    if reply.stop_reason == "refusal" and not text:
        raise NodeError("The model refused to answer")
    thinking = [each.to_dict() for each in blocks if each.type in _THINKING and calls]
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    return Completion(
        Message("assistant", text, calls=calls, kept={"thinking": thinking} if thinking else {}),
        Tokens(usage.input_tokens + cached, usage.output_tokens),
        is_cut_short=reply.stop_reason in ("max_tokens", "model_context_window_exceeded"),
    )


def _turns(messages: list[Message], payloads: Payloads) -> list[JsonObject]:
    """The results of one turn's calls are one message of the user. No message may be empty."""
    blocks = [
        ("assistant" if message.role == "assistant" else "user", block)
        for message in messages
        if message.role != "system"
        for block in _blocks(message, payloads)
    ]
    return [
        {"role": role, "content": [block for _, block in group]}
        for role, group in groupby(blocks, key=lambda each: each[0])
    ]


def _blocks(message: Message, payloads: Payloads) -> list[JsonObject]:
    if message.role == "tool":
        result = {"tool_use_id": message.answers, "content": message.text}
        return [{"type": "tool_result", **result, "is_error": message.is_error}]
    return [
        *message.kept.get("thinking", ()),
        *(_attachment(each, payloads) for each in message.attachments),
        *([{"type": "text", "text": message.text}] if message.text.strip() else []),
        *(_tool_use(each) for each in message.calls),
    ]


def _tool_use(call: ToolCall) -> JsonObject:
    arguments = call.arguments if is_object(call.arguments) else {}
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    source = attachment.source
    if isinstance(source, str):
        return {"type": "image", "source": {"type": "url", "url": source}}
    data = {"type": "base64", "media_type": source.mime_type, "data": in_base64(source, payloads)}
    return {
        "type": "document" if source.mime_type == "application/pdf" else "image",
        "source": data,
    }
