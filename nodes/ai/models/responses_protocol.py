"""OpenAI's Responses API, through its SDK."""

from collections.abc import AsyncIterable, Iterator
from math import inf
from typing import TYPE_CHECKING, Any, cast

from ...sdk.host import Payloads
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject
from ..drafts import is_stream
from ..failures import broken_off, failed_generation, filtered, refused, reported
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall, ToolDefinition
from .chat_model import ChatProtocol, arguments_from, arguments_text, asked_at, is_pdf, url_of

if TYPE_CHECKING:
    from openai import AsyncOpenAI, BaseModel

_LAST_EVENTS = ("response.completed", "response.failed", "response.incomplete")


async def _complete(
    client: "AsyncOpenAI", prompt: Prompt, payloads: Payloads, draft: Draft | None
) -> Completion:
    from openai import omit

    options = dict(prompt.options)
    request: dict[str, Any] = {
        "model": prompt.model,
        "input": list(_input(prompt, payloads)),
        "tools": [*map(_tool, prompt.tools), *options.pop("tools", ())] or omit,
        "tool_choice": "required" if prompt.must_call_tool else omit,
        "extra_body": options,
    }
    if draft is None:
        whole = cast(Any, await client.responses.with_raw_response.create(**request))
        return _completion(whole.http_response.json(), prompt)
    async with await client.responses.create(stream=True, **request) as events:
        response = events.response
        reply = await _gathered(events, draft) if is_stream(response.headers) else response.json()
    return _completion(reply, prompt)


RESPONSES = ChatProtocol("responses", _complete)


async def _gathered(events: AsyncIterable["BaseModel"], draft: Draft) -> JsonObject:
    """The last event holds the whole response, though some servers leave its output out."""
    items: list[JsonObject] = []
    async for each in events:
        event: JsonObject = each.to_dict(warnings=False)
        kind = event.get("type")
        if kind == "response.output_text.delta":
            draft.add(event["delta"])
        elif kind == "response.output_item.done":
            items.append(event["item"])
        elif kind == "error":
            raise reported(event)
        elif kind in _LAST_EVENTS:
            reply: JsonObject = {"status": kind.removeprefix("response.")} | event["response"]
            return reply | {"output": reply.get("output") or items}
    raise broken_off()


def _completion(reply: JsonObject, prompt: Prompt) -> Completion:
    if error := reply.get("error"):
        raise reported(error)
    status = reply.get("status") or "completed"
    details: JsonObject = reply.get("incomplete_details") or {}
    reason = details.get("reason")
    if reason == "content_filter":
        raise filtered()
    is_cut_short = status == "incomplete" and reason in (None, "max_output_tokens")
    if status != "completed" and not is_cut_short:
        raise failed_generation(f"The response is {status}" + (f": {reason}" if reason else ""))

    items: list[JsonObject] = reply["output"]
    calls = [
        ToolCall(each.get("call_id") or "", each["name"], arguments_from(each.get("arguments")))
        for each in items
        if each["type"] == "function_call"
    ]
    said = [each for each in items if each["type"] == "message"]
    # A model may remark on its work before it answers, and that is no part of the answer.
    answers = [each for each in said if each.get("phase") != "commentary"] or said
    parts = [part for each in answers for part in each["content"]]
    if refusal := next((part for part in parts if part["type"] == "refusal"), None):
        raise refused(refusal.get("refusal"))
    text = "".join(part.get("text", "") for part in parts)
    usage: JsonObject = reply.get("usage") or {}
    tokens = Tokens(usage.get("input_tokens") or 0, usage.get("output_tokens") or 0)
    # Ollama calls a response completed even if it has stopped at the limit.
    is_at_limit = tokens.output >= (prompt.options.get("max_output_tokens") or inf)
    return Completion(
        Message("assistant", text, calls=calls, kept={"output": items} if prompt.tools else {}),
        tokens,
        is_cut_short or is_at_limit,
    )


def _tool(tool: ToolDefinition) -> JsonObject:
    # Left to itself, the API makes a schema strict, and so every optional argument required.
    named = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", **named, "strict": False}


def _input(prompt: Prompt, payloads: Payloads) -> Iterator[JsonObject]:
    messages, question = prompt.messages, asked_at(prompt.messages)
    # In a conversation that OpenAI stores, it has all up to its last reply, and refuses a copy.
    is_stored = bool(prompt.options.get("conversation"))
    replies = [at for at, each in enumerate(messages) if at > question and "output" in each.kept]
    start = replies[-1] + 1 if is_stored and replies else 0
    for at, message in enumerate(messages[start:], start):
        items = message.kept.get("output")
        if items and (at > question or (not is_stored and all(map(_lasts, items)))):
            yield from _as_given(items, message.calls)
        elif message.role == "tool":
            yield {
                "type": "function_call_output",
                "call_id": message.answers,
                "output": message.text,
            }
        else:
            if message.text or not message.calls:
                content = _content(message, payloads)
                yield {"type": "message", "role": message.role, "content": content}
            yield from map(_sent_call, message.calls)


def _lasts(item: JsonObject) -> bool:
    """Whether it can come back from memory. Any other refers to something that OpenAI deletes."""
    return item["type"] in ("function_call", "message") or bool(item.get("encrypted_content"))


def _as_given(items: list[JsonObject], calls: list[ToolCall]) -> Iterator[JsonObject]:
    """Reasoning must come back in its place, before the item that it led to."""
    remaining = iter(calls)
    for item in items:
        filled = {name: value for name, value in item.items() if value is not None}
        yield filled | _sent_call(next(remaining)) if item["type"] == "function_call" else filled


def _sent_call(call: ToolCall) -> JsonObject:
    named = {"call_id": call.id, "name": call.name, "arguments": arguments_text(call)}
    return {"type": "function_call", **named}


def _content(message: Message, payloads: Payloads) -> str | list[JsonObject]:
    if not message.attachments:
        return message.text
    text = [{"type": "input_text", "text": message.text}] if message.text else []
    return [*text, *(_attachment(each, payloads) for each in message.attachments)]


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    source, url = attachment.source, url_of(attachment, payloads)
    if not isinstance(source, str) and is_pdf(source):
        name = source.file_name or "document.pdf"
        return {"type": "input_file", "filename": name, "file_data": url}
    return {"type": "input_image", "image_url": url, "detail": attachment.detail or "auto"}
