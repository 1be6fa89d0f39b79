"""What an operator could do with a run as it stands. A repair checks for itself that it fits."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine import reasons as r
from ...nodes.builtin.functions import is_built
from ...runs.relatives import retry_of
from ...runs.run import StoredRun
from ..open_requests import Kind, request_of
from ..phrases import clipped
from ..requests import request_named
from ..unfinished import until_what

MAX_WAITS = 50
MAX_CALLS = 50


class OpenWait(Struct):
    id: Annotated[str, Meta(description="For the `request` of a signal.")]
    kind: Kind
    name: Annotated[str, Meta(description="That of the signal, or else of the node.")]
    node: str
    until: Annotated[str, Meta(description="In words.")]
    about: Annotated[str | None, Meta(description="What a wait for a signal says, as JSON text.")]


class DoubtedCall(Struct):
    item: int
    request: str


class Hold(Struct, rename="camel"):
    is_for_calls: Annotated[bool, Meta(description="A release may say that they arrived.")]
    calls: Annotated[list[DoubtedCall], Meta(description=f"The first {MAX_CALLS} in doubt.")] = []
    call_count: int = 0


class Options(Struct, rename="camel"):
    waits: Annotated[list[OpenWait], Meta(description=f"The first {MAX_WAITS}.")]
    wait_count: int
    hold: Annotated[Hold | None, Meta(description="Null unless it needs a release.")]
    can_retry: bool
    can_edit: Annotated[bool, Meta(description="Its workflow is a file, and not Python.")]
    hears_cancel: Annotated[bool, Meta(description="It may clean up, unless that is forced.")]


def options(run: StoredRun) -> Options:
    """`run` has been folded."""
    state, is_erased = run.state, run.payloads.is_erased
    waits = [] if state.finished else state.waits
    shown: list[OpenWait] = []
    for step, suspended in waits[:MAX_WAITS]:
        asked = request_of(run, step, suspended)
        about = None if asked.about is None else clipped(msgspec.json.encode(asked.about).decode())
        until = until_what(run, suspended)
        shown.append(OpenWait(asked.id, asked.kind, asked.name, step.node, until, about))
    return Options(
        waits=shown,
        wait_count=len(waits),
        hold=_hold(run),
        can_retry=not is_erased and _can_retry(run),
        can_edit=not (is_erased or is_built(run.graph)),
        hears_cancel=any(run.graph.nodes[step.node].ports.hears_cancel for step in state.active),
    )


def _can_retry(run: StoredRun) -> bool:
    """A sub-workflow's run goes on when the run that waited for it is retried."""
    parent = run.state.parent
    caller = run.store.run(parent.run) if parent and parent.is_waiting else None
    return (
        run.state.status in ("error", "canceled")
        and retry_of(run.store, run.id) is None
        and (caller is None or caller.summary.status == "success")
    )


def _hold(run: StoredRun) -> Hold | None:
    match held := None if run.state.finished else run.state.held:
        case None | r.WorkflowPaused() | r.Queued() | r.CodeChanged():
            return None
        case r.CallsInDoubt():
            calls = [each.started for each in run.state.step_in_hold(held).journal.in_doubt]
            shown = [
                DoubtedCall(each.item, clipped(request_named(run.payloads, each.request), 300))
                for each in calls[:MAX_CALLS]
            ]
            return Hold(True, shown, len(calls))
        case _:
            return Hold(isinstance(held, r.RequestChanged))
