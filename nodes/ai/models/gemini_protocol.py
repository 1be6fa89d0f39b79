"""Gemini's own API. The one that imitates OpenAI's has no `topK` and no safety settings."""

import mimetypes
import re
from collections.abc import AsyncIterator, Iterator
from itertools import groupby
from typing import TYPE_CHECKING
from urllib.parse import quote

from ...sdk.host import Payloads
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject, Value
from ..drafts import is_stream
from ..failures import broken_off, error_in, failed_generation, filtered, reported
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall, ToolDefinition
from .chat_model import ChatProtocol, arguments_object, inline_data, with_tool_names

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Response

_FILTERS = re.compile(r"SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED_CONTENT|SPII")
"""Of the reasons to stop. Any other but the usual two, such as a malformed call, may not recur."""

_UNSIGNED_MODELS = re.compile(r"gemini-[12]\b|gemma")
_NO_SIGNATURE = "skip_thought_signature_validator"
"""Later models refuse a call that has no signature. Google has this one for another model's."""


async def _complete(
    client: "AsyncClient", prompt: Prompt, payloads: Payloads, draft: Draft | None
) -> Completion:
    model = quote(prompt.model if "/" in prompt.model else f"models/{prompt.model}")
    method = "generateContent" if draft is None else "streamGenerateContent?alt=sse"
    parts: list[JsonObject] = []
    candidate: JsonObject = {}
    usage: JsonObject = {}
    async with client.stream(
        "POST", f"/{model}:{method}", json=_body(prompt, payloads)
    ) as response:
        async for chunk in _chunks(response):
            if error := error_in(chunk):
                raise reported(error)
            if blocked := chunk.get("promptFeedback", {}).get("blockReason"):
                raise filtered(f"The prompt was blocked: {blocked}")
            usage = chunk.get("usageMetadata") or usage
            for given in chunk.get("candidates", [])[:1]:
                candidate |= given
                parts += (added := given.get("content", {}).get("parts", []))
                if draft is not None:
                    draft.add(_text(added))
    reason = candidate.get("finishReason")
    if not reason and (is_stream(response.headers) or not parts):
        raise broken_off()
    if reason not in (None, "STOP", "MAX_TOKENS"):
        said = ": ".join(filter(None, (reason, candidate.get("finishMessage"))))
        raise filtered(said) if _FILTERS.search(reason) else failed_generation(said)
    calls = [_call(part) for part in parts if "functionCall" in part]
    written = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    return Completion(
        Message("assistant", _text(parts), calls=calls),
        Tokens(usage.get("promptTokenCount", 0), written),
        is_cut_short=reason == "MAX_TOKENS",
    )


GEMINI = ChatProtocol("gemini", _complete)


async def _chunks(response: "Response") -> AsyncIterator[Value]:
    from httpx2 import EventSource

    if not is_stream(response.headers):
        yield response.json()
        return
    async for event in EventSource(response, max_event_size=None):
        if event.data:
            yield event.json()


def _text(parts: list[JsonObject]) -> str:
    return "".join(part.get("text", "") for part in parts if not part.get("thought"))


def _call(part: JsonObject) -> ToolCall:
    call, signature = part["functionCall"], part.get("thoughtSignature")
    kept = signed(signature) if signature else {}
    return ToolCall(call.get("id", ""), call["name"], call.get("args") or {}, kept)


def signed(signature: str) -> JsonObject:
    """What is kept with a call. It has this form by either of Gemini's APIs."""
    return {"extra_content": {"google": {"thought_signature": signature}}}


def _body(prompt: Prompt, payloads: Payloads) -> JsonObject:
    body: JsonObject = {"contents": _contents(prompt, payloads), **prompt.options}
    if system := [each.text for each in prompt.messages if each.role == "system" and each.text]:
        body["systemInstruction"] = {"parts": [{"text": text} for text in system]}
    if prompt.tools:
        body["tools"] = [{"functionDeclarations": [_tool(each) for each in prompt.tools]}]
    if prompt.must_call_tool:
        body["toolConfig"] = {"functionCallingConfig": {"mode": "ANY"}}
    return body


def _tool(tool: ToolDefinition) -> JsonObject:
    # The older field `parameters` takes only a part of JSON Schema, and refuses all else.
    schema = {name: value for name, value in tool.schema.items() if name != "$schema"}
    return {"name": tool.name, "description": tool.description, "parametersJsonSchema": schema}


def _contents(prompt: Prompt, payloads: Payloads) -> list[JsonObject]:
    """The results of one turn's calls are one message, which holds nothing else."""
    parts = [
        (message.role, part)
        for message, tool_name in with_tool_names(prompt.messages)
        if message.role != "system"
        for part in _parts(message, tool_name, prompt.model, payloads)
    ]
    return [
        {"role": "model" if role == "assistant" else "user", "parts": [part for _, part in group]}
        for role, group in groupby(parts, key=lambda each: each[0])
    ]


def _parts(
    message: Message, tool_name: str, model: str, payloads: Payloads
) -> Iterator[JsonObject]:
    if message.role == "tool":
        result = {"error" if message.is_error else "output": message.text}
        yield {"functionResponse": {"id": message.answers, "name": tool_name, "response": result}}
        return
    if message.text:
        yield {"text": message.text}
    yield from (_attachment(each, payloads) for each in message.attachments)
    for position, call in enumerate(message.calls):
        part: JsonObject = {
            "functionCall": {"id": call.id, "name": call.name, "args": arguments_object(call)}
        }
        if (
            signature := call.kept.get("extra_content", {})
            .get("google", {})
            .get("thought_signature")
        ):
            part["thoughtSignature"] = signature
        elif position == 0 and not _UNSIGNED_MODELS.search(model):
            part["thoughtSignature"] = _NO_SIGNATURE
        yield part


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    if inline := inline_data(attachment, payloads):
        return {"inlineData": {"mimeType": inline.mime_type, "data": inline.base64}}
    url = str(attachment.source)
    kind = mimetypes.guess_type(url.partition("?")[0])[0] or "image/jpeg"
    return {"fileData": {"mimeType": kind, "fileUri": url}}
