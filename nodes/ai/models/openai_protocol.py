"""Chat Completions, through OpenAI's SDK."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from ...sdk.host import Payloads
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject
from ..drafts import is_stream
from ..failures import failed_generation, filtered, refused, reported
from ..messages import Attachment, Completion, Message, Prompt, Tokens, ToolCall, ToolDefinition
from .chat_model import ChatProtocol, arguments_from, arguments_text, is_pdf, url_of
from .openai_chunks import gathered, text_in

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_KEPT = ("extra_content", "reasoning_content", "reasoning_details")
"""Gemini, DeepSeek and OpenRouter refuse a tool's result without the reasoning that led to it."""

_FAILURES = ("abort", "error", "insufficient_system_resource", "malformed_function_call")
"""Parts of the reasons to stop that vLLM, OpenRouter, Mistral, DeepSeek and Gemini give."""


@dataclass(frozen=True)
class Completions:
    """The protocol, with the ways in which its servers differ."""

    asks_for_usage: bool = True
    """Some refuse to be asked for it in a stream, and send it unasked."""
    needs_reasoning: bool = False
    """Among tools, every message of the model must have the field, even one by another model."""
    call_id: Callable[[str], str] = str
    """The id of a call as the server takes it."""

    @property
    def protocol(self) -> ChatProtocol:
        return ChatProtocol("completions", self._complete)

    async def _complete(
        self, client: "AsyncOpenAI", prompt: Prompt, payloads: Payloads, draft: Draft | None
    ) -> Completion:
        from openai import omit

        messages = [_message(each, payloads, self.call_id) for each in prompt.messages]
        for each in messages if self.needs_reasoning and prompt.tools else ():
            if each["role"] == "assistant":
                each.setdefault("reasoning_content", "")
        request: dict[str, Any] = {
            "model": prompt.model,
            "messages": messages,
            "tools": [function_tool(each) for each in prompt.tools] or omit,
            "tool_choice": "required" if prompt.must_call_tool else omit,
            "extra_body": prompt.options,
        }
        completions = client.chat.completions
        if draft is None:
            whole = cast(Any, await completions.with_raw_response.create(**request))
            return _completion(whole.http_response.json(), prompt)
        request["stream_options"] = {"include_usage": True} if self.asks_for_usage else omit
        async with await completions.create(stream=True, **request) as chunks:
            response = chunks.response
            reply = (
                await gathered(chunks, draft) if is_stream(response.headers) else response.json()
            )
        return _completion(reply, prompt)


def _completion(reply: JsonObject, prompt: Prompt) -> Completion:
    choice = reply["choices"][0]
    if error := choice.get("error"):
        raise reported(error)
    # OpenRouter may say "stop" where the vendor behind it said something worse.
    for reason in filter(None, map(choice.get, ("native_finish_reason", "finish_reason"))):
        if any(word in reason.lower() for word in _FAILURES):
            raise failed_generation(f"Its reason to stop was: {reason}")
    reason = choice.get("finish_reason") or ""
    if reason.startswith("content_filter"):
        raise filtered()

    said = choice["message"]
    text = text_in(said.get("content"))
    if said.get("refusal") and not text:
        raise refused(text_in(said["refusal"]))
    calls = [_call(each) for each in said.get("tool_calls") or () if each.get("type") != "custom"]
    if reason == "tool_calls" and not (calls or text):
        raise failed_generation("It stopped to call a tool, but named none")
    usage: JsonObject = reply.get("usage") or {}
    return Completion(
        Message("assistant", text, calls=calls, kept=_kept(said) if prompt.tools else {}),
        Tokens(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0),
        is_cut_short=reason in ("length", "model_length"),
    )


def function_tool(tool: ToolDefinition) -> JsonObject:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _message(message: Message, payloads: Payloads, call_id: Callable[[str], str]) -> JsonObject:
    sent: JsonObject = {"role": message.role, "content": message.text}
    if message.attachments:
        text = [{"type": "text", "text": message.text}] if message.text else []
        sent["content"] = [*text, *(_attachment(each, payloads) for each in message.attachments)]
    if message.role == "tool":
        sent["tool_call_id"] = call_id(message.answers)
    if message.calls:
        sent["tool_calls"] = [_sent_call(each, call_id(each.id)) for each in message.calls]
    return sent | _kept(message.kept)


def _sent_call(call: ToolCall, call_id: str) -> JsonObject:
    function = {"name": call.name, "arguments": arguments_text(call)}
    return {"id": call_id, "type": "function", "function": function} | call.kept


def _attachment(attachment: Attachment, payloads: Payloads) -> JsonObject:
    source, url = attachment.source, url_of(attachment, payloads)
    if not isinstance(source, str) and is_pdf(source):
        name = source.file_name or "document.pdf"
        return {"type": "file", "file": {"filename": name, "file_data": url}}
    detail = {"detail": attachment.detail} if attachment.detail else {}
    return {"type": "image_url", "image_url": {"url": url, **detail}}


def _call(call: JsonObject) -> ToolCall:
    function = call["function"]
    if not function.get("name"):
        raise failed_generation("Its call of a tool has no name")
    arguments = arguments_from(function.get("arguments"))
    return ToolCall(call.get("id") or "", function["name"], arguments, _kept(call))


def _kept(part: JsonObject) -> JsonObject:
    return {name: part[name] for name in _KEPT if part.get(name) is not None}
