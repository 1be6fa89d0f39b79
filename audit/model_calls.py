"""Calls to chat models in words: prompts, replies, calls of tools, and tokens."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from ..engine import events as e
from ..engine.data import Digest
from ..nodes.ai.messages import MODEL_CALL, Completion, Exchange, Message, Prompt, Tokens
from ..nodes.sdk.values import JsonObject, stringify
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..store.log_format import from_row
from .phrases import counted, one_line

Reply = Exchange[Completion]


class Line(Struct, frozen=True):
    """One thing that was said."""

    speaker: str
    text: str

    @property
    def brief(self) -> str:
        return f"{self.speaker}: {one_line(self.text)}"


def prompt_of(payloads: Payloads, request: Digest) -> Prompt:
    return msgspec.json.decode(payloads.shown(request), type=Prompt)


def reply_of(payloads: Payloads, reply: Digest) -> Reply:
    return msgspec.json.decode(payloads.shown(reply), type=Reply)


def recorded_with(run: StoredRun, event: e.Event) -> Prompt | Reply | None:
    """What the event holds, if it is of a call to a model."""
    if run.payloads.is_erased:
        return None
    if isinstance(event, e.CallStarted) and event.kind == MODEL_CALL:
        return prompt_of(run.payloads, event.request)
    if isinstance(event, e.CallFinished) and run.graph.sub_nodes(event.node, "ai_languageModel"):
        # The event does not name the call's kind, and such a node makes other calls too.
        with suppress(msgspec.ValidationError):
            reply = reply_of(run.payloads, event.reply)
            return reply if reply.value or reply.error else None
    return None


def lines_of(recorded: Prompt | Reply) -> list[Line]:
    """A prompt without the model's last reply, with which all but the first begin."""
    if isinstance(recorded, Prompt):
        tools = ", ".join(tool.name for tool in recorded.tools)
        said = recorded.messages[1:] if recorded.after else recorded.messages
        return [*([Line("tools", tools)] if tools else []), *_lines(said)]
    if recorded.value:
        cut = [Line("cut short", "the model ran out of tokens")]
        return [*_lines([recorded.value.message]), *(cut if recorded.value.is_cut_short else [])]
    error = recorded.error
    return (
        [Line("error", ": ".join(filter(None, (error.message, error.description))))]
        if error
        else []
    )


def _lines(messages: Iterable[Message]) -> Iterator[Line]:
    for message in messages:
        if message.text or not (message.calls or message.attachments):
            yield Line("model" if message.role == "assistant" else message.role, message.text)
        for source in (attachment.source for attachment in message.attachments):
            named = source if isinstance(source, str) else source.file_name or source.mime_type
            yield Line("file", named)
        for call in message.calls:
            yield Line("calls", f"{call.name} {stringify(call.arguments)}")


def turns_in(payloads: Payloads, events: Iterable[object]) -> Iterator[tuple[Prompt, Reply]]:
    """Each call to a model that has a result."""
    begun: dict[tuple[str, int, int], e.CallStarted] = {}
    for event in () if payloads.is_erased else events:
        if isinstance(event, e.CallStarted):
            begun[event.node, event.item, event.ordinal] = event
        elif isinstance(event, e.CallFinished):
            started = begun.pop((event.node, event.item, event.ordinal), None)
            if started and started.kind == MODEL_CALL:
                yield prompt_of(payloads, started.request), reply_of(payloads, event.reply)


def token_counts(tokens: Tokens) -> str:
    return f"{counted(tokens.input, 'token')} in and {tokens.output:,} out"


class Usage(Struct, frozen=True):
    """What was asked of one model."""

    model: str
    calls: int
    tokens: Tokens

    @property
    def phrase(self) -> str:
        return f"{counted(self.calls, 'call')} to {self.model}, with {token_counts(self.tokens)}"

    def as_json(self) -> JsonObject:
        counts = {"inputTokens": self.tokens.input, "outputTokens": self.tokens.output}
        return {"model": self.model, "calls": self.calls, **counts}


def usage(turns: Iterable[tuple[Prompt, Reply]]) -> list[Usage]:
    spent: dict[str, list[Tokens]] = {}
    for prompt, reply in turns:
        spent.setdefault(prompt.model, []).append(reply.value.tokens if reply.value else Tokens())
    return [
        Usage(model, len(calls), Tokens(sum(c.input for c in calls), sum(c.output for c in calls)))
        for model, calls in spent.items()
    ]


def usage_of(run: StoredRun) -> list[Usage]:
    """Of the whole run, without its sub-workflows."""
    if all(connection.kind == "main" for connection in run.graph.connections):
        return []
    return usage(
        turns_in(run.payloads, (from_row(row).event for row in run.store.events(run.id, 0)))
    )
