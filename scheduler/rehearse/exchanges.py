"""What a node asks of the world, in one form for recorded and rehearsed steps."""

from contextlib import suppress
from math import inf
from typing import Literal

import msgspec
from msgspec import Struct

from ...engine import events as e
from ...engine.body.state import Answer, Request
from ...engine.data import Batch, Digest, Millis
from ...engine.journal import Call
from ...nodes.builtin.code.static_data import KIND as STATIC_DATA
from ...nodes.sdk.values import JsonObject, Value, is_object
from ...runs.payloads import Payloads
from ..drive.children import KIND as CHILD

HTTP = "http"
REPLY = "reply"
WAITS = {"time": "wait", "callback": "wait for callback"}
"""The kinds of exchange, besides those of calls and of a body's requests."""
BODY_KINDS: dict[e.RequestKind, str] = {
    "function": "step",
    "child": "child",
    "sleep": "sleep",
    "signal": "signal",
}

SAME_DEADLINE_MS = 5000
"""A step reads the clock a little after it has begun."""


class Heard(Struct, frozen=True, order=True):
    """An answer that a body has heard."""

    at: Millis
    """The body's time from then on."""
    position: int
    answer: Answer


class Exchange(Struct, eq=False):
    kind: str
    item: int
    request: Value
    """As JSON, with whatever belongs to it, and without what the other side never sees."""
    stored: Digest | None = None
    """A call's request as readers may see it."""

    # The answer, if the log has one
    finished: e.CallFinished | None = None
    resumed: e.RunResumed | None = None
    heard: list[Heard] = []
    """Of a body's request. A wait hears several if data of the wrong type came first."""
    at: Millis = 0
    """When a wait ended, or when a body asked."""

    @property
    def is_wait(self) -> bool:
        return self.kind in WAITS.values()


def of_call(payloads: Payloads, call: Call) -> Exchange | None:
    started = call.started
    if started.kind == STATIC_DATA:  # it stays inside, and the step's notes have what it saw
        return None
    exchange = of_stored(payloads, started.kind, started.item, started.request)
    exchange.finished = call.finished
    return exchange


def of_stored(payloads: Payloads, kind: str, item: int, stored: Digest) -> Exchange:
    return Exchange(kind, item, comparable(payloads, kind, payloads.read_json(stored)), stored)


def comparable(payloads: Payloads, kind: str, request: Value) -> Value:
    if kind == HTTP:
        request.pop("timeoutMs", None)
        if is_object(body := request.get("body")):
            request["body"] = _body_of(body)
    elif kind == CHILD:
        request["items"] = plain_items(payloads, msgspec.convert(request["items"], Batch))
    return request


def _body_of(body: JsonObject) -> Value:
    """Hosted nodes send their JSON as text. As a value, a change in it can be told by its path."""
    if body["type"] == "text":
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(body["text"], type=dict[str, Value] | list[Value])
    return body.get("value") if body["type"] == "json" else body


def of_reply(payloads: Payloads, stored: Digest) -> Exchange:
    return of_stored(payloads, REPLY, 0, stored)


def of_wait(payloads: Payloads, suspended: e.RunSuspended) -> Exchange:
    details = suspended.details and payloads.read_json(suspended.details)
    return Exchange(WAITS[suspended.awaits], 0, {"until": suspended.until, "details": details})


def of_request(payloads: Payloads, request: Request, at: Millis, heard: list[Heard]) -> Exchange:
    value = payloads.items(request.input)[0].json
    if request.kind == "signal":
        value = {"about": value["about"], "seconds": value["seconds"]}
    asked = {"name": request.node, "value": value}
    return Exchange(BODY_KINDS[request.kind], 0, asked, heard=heard, at=at)


def deadline_against(
    recorded: Millis | None, new: Millis | None
) -> Literal["sooner", "later", "same"]:
    old, now = (inf if each is None else each for each in (recorded, new))
    if now < old - SAME_DEADLINE_MS:
        return "sooner"
    return "later" if now > old + SAME_DEADLINE_MS else "same"


def plain_items(payloads: Payloads, batch: Batch) -> list[Value]:
    """Their data and files, without their lineage."""
    return [
        {"json": item.json, "binary": msgspec.to_builtins(item.binary)}
        if item.binary
        else {"json": item.json}
        for item in payloads.items(batch)
    ]
