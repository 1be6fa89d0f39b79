"""Puts the chunks of a streamed Chat Completion together.

The SDK's own accumulator suits only OpenAI. Other servers repeat the role or a call's id in each
chunk, which it would join, or give their calls no index or all the same one.
"""

from collections.abc import AsyncIterable
from typing import TYPE_CHECKING

from ...sdk.step_host import Draft
from ...sdk.values import JsonObject, Value, is_array
from ..failures import broken_off

if TYPE_CHECKING:
    from openai.types.chat import ChatCompletionChunk

_GROWING = ("arguments", "content", "reasoning_content", "refusal", "summary", "text")
"""The fields whose text comes in pieces. Any other is given whole, once or many times."""


async def gathered(chunks: AsyncIterable["ChatCompletionChunk"], draft: Draft) -> JsonObject:
    """The reply as it would have been without a stream."""
    message: JsonObject = {}
    choice: JsonObject = {"message": message}
    reply: JsonObject = {"choices": [choice]}
    async for each in chunks:
        chunk: JsonObject = each.to_dict(warnings=False)
        reply["usage"] = chunk.get("usage") or reply.get("usage")
        for given in chunk.get("choices") or ():
            if given.get("index"):
                continue
            delta: JsonObject = given.pop("delta", None) or {}
            delta["content"] = text_in(delta.get("content"))
            draft.add(delta["content"])
            for call in delta.pop("tool_calls", None) or ():
                _add_call(message.setdefault("tool_calls", []), call)
            for detail in delta.pop("reasoning_details", None) or ():
                _add_detail(message.setdefault("reasoning_details", []), detail)
            _grow(message, delta)
            _grow(choice, given)
    if not choice.get("finish_reason"):
        raise broken_off()
    return reply


def text_in(content: Value) -> str:
    """Some servers send parts where OpenAI sends text."""
    if is_array(content):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def _grow(whole: JsonObject, delta: JsonObject) -> None:
    for name, value in delta.items():
        if name in _GROWING and isinstance(value, str):
            whole[name] = whole.get(name, "") + value
        elif value not in (None, ""):
            whole[name] = value


def _add_call(calls: list[JsonObject], delta: JsonObject) -> None:
    """A piece belongs to the last call with its index, unless it shows itself to be another."""
    function: JsonObject = delta.pop("function", None) or {}
    call = next((each for each in reversed(calls) if each.get("index") == delta.get("index")), None)
    if call is None or _begins_another(call, delta, function):
        calls.append(call := {"function": {}})
    _grow(call, delta)
    _grow(call["function"], function)


def _begins_another(call: JsonObject, delta: JsonObject, function: JsonObject) -> bool:
    if delta.get("id") and call.get("id"):
        return delta["id"] != call["id"]
    return delta.get("index") is None and bool(function.get("name"))


def _add_detail(details: list[JsonObject], delta: JsonObject) -> None:
    """OpenRouter sends a block of reasoning in pieces, but an encrypted one whole."""
    goes_on = details and all(details[-1].get(key) == delta.get(key) for key in ("type", "index"))
    if not goes_on or "data" in delta:
        details.append({})
    _grow(details[-1], delta)
