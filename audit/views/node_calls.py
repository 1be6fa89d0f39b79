"""The calls of one run of a node, as the inspector lists them."""

from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine import events as e
from ...engine.data import Digest, Millis
from ...nodes.ai.messages import MODEL_CALL
from ...nodes.sdk.moments import iso
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ..model_calls import Line, lines_of, prompt_of, reply_of, token_counts
from ..phrases import clipped
from ..sub_nodes import maker_of


class ShownCall(Struct, rename="camel"):
    item: int
    ordinal: int
    attempt: int
    kind: str
    again: str | None
    child: str | None
    request: Digest
    started_at: str
    sub_node: Annotated[str | None, Meta(description="The one that made it, such as a model.")]
    summary: Annotated[str, Meta(description="Its method and URL, or its model and tokens.")] = ""
    result: e.CallResult | None = None
    reply: Digest | None = None
    took_ms: int | None = None
    said: Annotated[list[Line], Meta(description="To a model and by it, in this call.")] = []


class _Addressed(Struct):
    url: str
    method: str = ""


def calls_in(run: StoredRun, entries: list[e.Entry]) -> list[ShownCall]:
    """Every one that was sent, also those that a later try or a recovery sent again."""
    attempt, calls = 0, list[ShownCall]()
    latest: dict[e.CallId, tuple[ShownCall, Millis]] = {}
    for entry in entries:
        match event := entry.event:
            case e.AttemptStarted():
                attempt = event.attempt
            case e.CallStarted(item=item, ordinal=ordinal):
                facts = (event.kind, event.again, event.child, event.request, iso(entry.at))
                calls.append(ShownCall(item, ordinal, attempt, *facts, maker_of(run, event)))
                latest[item, ordinal] = calls[-1], entry.at
            case e.CallFinished():
                call, started_at = latest[event.item, event.ordinal]
                call.result, call.reply = event.result, event.reply
                call.took_ms = entry.at - started_at
            case _:
                pass
    return calls


def add_contents(call: ShownCall, payloads: Payloads) -> None:
    """It reads the call's payloads, so it is only for those that are shown."""
    if call.kind == MODEL_CALL and not payloads.is_erased:
        _add_conversation(call, payloads)
    else:
        call.summary = _summary(payloads, call.request)


def _add_conversation(call: ShownCall, payloads: Payloads) -> None:
    prompt = prompt_of(payloads, call.request)
    reply = call.reply and reply_of(payloads, call.reply)
    lines = [*lines_of(prompt), *(lines_of(reply) if reply else ())]
    call.said = [Line(line.speaker, clipped(line.text)) for line in lines]
    call.summary = clipped(prompt.model)
    if reply and reply.value:
        call.summary += f": {token_counts(reply.value.tokens)}"
    elif reply:
        call.result = "failed"


def _summary(payloads: Payloads, request: Digest) -> str:
    if not payloads.is_erased:
        with suppress(msgspec.ValidationError):
            addressed = msgspec.json.decode(payloads.read(request), type=_Addressed)
            return clipped(f"{addressed.method} {addressed.url}".strip())
    return ""
