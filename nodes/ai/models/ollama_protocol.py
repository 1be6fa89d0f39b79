"""Ollama's own API. The one that imitates OpenAI's cannot set the size of the context."""

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from ...sdk.errors import NodeError
from ...sdk.host import Payloads
from ...sdk.json_input import json_from, json_or
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject, Value
from ..drafts import is_stream
from ..failures import broken_off, error_in, reported
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall
from .chat_model import (
    ChatProtocol,
    arguments_from,
    arguments_object,
    given,
    inline_data,
    with_tool_names,
)
from .openai_protocol import function_tool

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Response


async def _complete(
    client: "AsyncClient", prompt: Prompt, payloads: Payloads, draft: Draft | None
) -> Completion:
    body = given(
        model=prompt.model,
        messages=[_message(*each, payloads) for each in with_tool_names(prompt.messages)],
        tools=[function_tool(each) for each in prompt.tools] or None,
        # Even with no draft, since a slow machine may write for longer than a silence may last.
        stream=True,
    )
    pieces: list[JsonObject] = []
    last: JsonObject = {}
    async with client.stream("POST", "/api/chat", json=body | prompt.options) as response:
        async for last in _chunks(response):
            if error := error_in(last):
                raise reported(error)
            pieces.append(piece := last.get("message", {}))
            if draft is not None:
                draft.add(piece.get("content", ""))
    if not last.get("done"):
        raise broken_off()
    text = "".join(piece.get("content", "") for piece in pieces)
    calls = [_call(each) for piece in pieces for each in piece.get("tool_calls") or ()]
    thinking = "".join(piece.get("thinking", "") for piece in pieces) if calls else ""
    return Completion(
        Message("assistant", text, calls=calls, kept=given(reasoning_content=thinking or None)),
        Tokens(last.get("prompt_eval_count", 0), last.get("eval_count", 0)),
        is_cut_short=last.get("done_reason") == "length",
    )


OLLAMA = ChatProtocol("ollama", _complete)


async def _chunks(response: "Response") -> AsyncIterator[Value]:
    if not is_stream(response.headers):
        yield response.json()
        return
    rest = b""
    # The client's own lines also end at characters that JSON may hold as they are.
    async for data in response.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in filter(bytes.strip, lines):
            yield json_from(line, "A line of the reply")
    if last := json_or(rest, None):
        yield last


def _call(call: JsonObject) -> ToolCall:
    function = call["function"]
    return ToolCall(call.get("id", ""), function["name"], arguments_from(function.get("arguments")))


def _message(message: Message, tool_name: str, payloads: Payloads) -> JsonObject:
    calls = [
        {"id": each.id, "function": {"name": each.name, "arguments": arguments_object(each)}}
        for each in message.calls
    ]
    return given(
        role=message.role,
        content=message.text,
        thinking=message.kept.get("reasoning_content"),
        images=[_image(each, payloads) for each in message.attachments] or None,
        tool_calls=calls or None,
        tool_name=tool_name or None,
        tool_call_id=message.answers or None,
    )


def _image(attachment: Attachment, payloads: Payloads) -> str:
    inline = inline_data(attachment, payloads)
    if inline is None or not inline.mime_type.startswith("image/"):
        raise NodeError("Ollama takes images as files. It cannot fetch a URL, or read a PDF")
    return inline.base64
