"""Which of a run's events a fork or a retry begins with."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from ...engine import events as e
from ...engine.lifecycle import STEP_EVENTS
from ...engine.step import StepKey

_PROGRESS = (
    e.CallStarted,
    e.CallPrepared,
    e.CallFinished,
    e.CallChecked,
    e.CallsExpired,
    e.Replied,
    e.AttemptFailed,
    e.AttemptStarted,
)


def events_to_copy(
    up_to_step: list[e.Entry], later: Iterable[e.Entry], *, is_retry: bool
) -> list[e.Entry]:
    """It reads `later` to its end."""
    entries = [each for each in up_to_step if not isinstance(each.event, e.RunFinished)]
    while isinstance(entries[-1].event, e.NodeDeferred):  # it was decided with the next step
        entries.pop()
    last = max(
        (at for at, each in enumerate(entries) if type(each.event) in STEP_EVENTS), default=0
    )
    event = entries[last].event
    if isinstance(event, e.TaskRecorded) and event.step:
        pass  # whether a requested step is taken again depends on what its body made of it
    elif isinstance(event, e.TaskRecorded) and is_taken_again(event, is_retry=is_retry):
        del entries[last:]
    elif isinstance(event, e.TaskRecorded) and not _unfinished(entries):
        del entries[last + 1 :]  # so its outputs go along the fork's own connections
    return [*entries, *_progress_of(_unfinished(entries), later)]


def is_taken_again(result: e.TaskRecorded | e.NodeSkipped, *, is_retry: bool) -> bool:
    """A retry also takes a step again whose node went on from an error."""
    reason = result.reason if isinstance(result, e.TaskRecorded) else None
    return reason is not None and (is_retry or reason.stops_run)


def _unfinished(entries: list[e.Entry]) -> set[StepKey]:
    """Without a body that has requested steps, whose later events are all about later steps."""
    nodes: set[StepKey] = set()
    for event in (each.event for each in entries):
        if isinstance(event, e.NodePopped):
            nodes.add(event.node)
        elif isinstance(event, e.StepRequested):
            nodes.discard(event.by)
            nodes.add(event.step)
        elif isinstance(event, e.TaskRecorded | e.NodeSkipped | e.NodeAsked | e.StepAbandoned):
            nodes.discard(event.step or event.node)
    return nodes


def _progress_of(unfinished: set[StepKey], later: Iterable[e.Entry]) -> Iterator[e.Entry]:
    """Steps that ran beside later ones keep the calls that they went on to make.

    Their nodes are entered again, and their journals answer. A wait that had not ended goes on.
    """
    nodes: set[StepKey] = set(unfinished)
    for entry in later:
        event = entry.event
        if isinstance(event, e.RunForked):
            nodes = {each for each in nodes if isinstance(each, str)}  # it has closed the others
        if nodes and isinstance(event, e.RunForked):  # their next attempts follow from it
            repeats = {node: calls for node, calls in event.repeats.items() if node in nodes}
            forked = structs.replace(event, repeats=repeats, repeat=(), unheard=None)
            yield structs.replace(entry, event=forked)
        if isinstance(event, e.StepRequested):
            nodes.discard(event.by)
        if not isinstance(event, e.StepEvent):
            continue
        if (node := event.step or getattr(event, "node", "")) not in nodes:
            continue
        match event:
            case e.RunSuspended(awaits="child") | e.RunResumed(by="child"):
                yield entry
            case _ if isinstance(event, _PROGRESS):
                yield entry
            case e.LinkRenewed():
                pass  # a fork has links of its own, which the node reads when it is entered again
            case e.ResultDeferred():
                pass  # a retry may yet take the step again
            case _:
                nodes.remove(node)
