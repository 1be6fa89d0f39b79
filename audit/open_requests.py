"""What a run is waiting for."""

from typing import Literal

from msgspec import Struct, structs

from ..engine.data import Millis
from ..engine.errors import Refusal
from ..engine.events import RunSuspended
from ..engine.step import Step
from ..nodes.builtin.functions import signals_of
from ..nodes.sdk.moments import iso
from ..nodes.sdk.typed_times import without_zones
from ..nodes.sdk.values import JsonObject, Value
from ..runs.run import StoredRun

Kind = Literal["signal", "sleep", "child", "rate", "callback"]

_TAG_LENGTH = 8


class OpenRequest(Struct, frozen=True):
    id: str
    kind: Kind
    name: str
    """That of the signal, or else of the step."""
    until: Millis | None
    about: Value
    child: str | None

    def as_json(self) -> JsonObject:
        return structs.asdict(self) | {"until": None if self.until is None else iso(self.until)}


def open_requests(run: StoredRun) -> list[OpenRequest]:
    """`run` has been folded."""
    return [request_of(run, *each) for each in (() if run.state.finished else run.state.waits)]


def number_in(run: StoredRun, request_id: str) -> int:
    """The number by which the rules know that request."""
    tag, _, number = request_id.rpartition("-")
    if tag != _tag(run) or not (number.isascii() and number.isdecimal() and len(number) < 12):
        raise Refusal(f"{request_id!r} is not the id of a request of run {run.id}")
    return int(number)


def request_of(run: StoredRun, step: Step, suspended: RunSuspended) -> OpenRequest:
    body, signal, about = run.state.body, None, None
    if suspended.awaits == "callback":
        given = run.payloads.items(step.job.inputs[0].items)
        if step.id and body:
            signal, about = body.requests[step.request].signal, given[0].json.get("about")
        elif signals := signals_of(run.graph.nodes[step.node]):
            signal, about = signals[0], given[0].json
    awaited = "sleep" if suspended.awaits == "time" else suspended.awaits
    kind = awaited if signal is None else "signal"
    request_id = f"{_tag(run)}-{step.request or step.last_number}"
    return OpenRequest(
        request_id, kind, signal or step.node, suspended.until, without_zones(about), step.child
    )


def _tag(run: StoredRun) -> str:
    """So that the id of one run's request never answers that of another, such as its fork."""
    return run.id[-_TAG_LENGTH:]
