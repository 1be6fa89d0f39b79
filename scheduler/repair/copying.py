"""Which of a run's events a fork or a retry begins with."""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import structs

from ...engine import events as e
from ...engine.lifecycle import STEP_EVENTS
from ...engine.step import StepKey
from ...engine.workflow import NodeName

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
    return list(_renumbered([*entries, *_progress_of(entries, list(later))]))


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


def _fatal(entries: list[e.Entry], later: list[e.Entry]) -> set[int]:
    """The requested steps that fail later, and are to be taken again since their body ends with it.

    If a retry has followed, the log no longer says which those were, so any may have been.
    """
    requests: dict[int, int] = {}
    failed, fatal = set[int](), set[int]()
    for event in (each.event for each in (*entries, *later)):
        if isinstance(event, e.StepRequested):
            requests[event.step] = event.repeats or event.step
        elif isinstance(event, e.TaskRecorded) and event.reason and event.step:
            failed.add(event.step)
        elif isinstance(event, e.TaskRecorded) and event.reason and event.reason.causes:
            causes = set(event.reason.causes)
            fatal |= {step for step in failed if requests[step] in causes}
        elif isinstance(event, e.RunForked) and event.unheard is not None:
            fatal |= failed
    return fatal


def _renumbered(entries: list[e.Entry]) -> Iterator[e.Entry]:
    """A requested step's run index counts the tasks before it, and some have been left out."""
    counts = Counter[NodeName]()
    for entry in entries:
        if isinstance(event := entry.event, e.TaskRecorded):
            if event.step and event.run_index != counts[event.node]:
                event = structs.replace(event, run_index=counts[event.node])
                entry = structs.replace(entry, event=event)
            counts[event.node] += 1
        yield entry


def _progress_of(entries: list[e.Entry], later: list[e.Entry]) -> Iterator[e.Entry]:
    """Steps that ran beside later ones keep the calls that they went on to make.

    Their nodes are entered again, and their journals answer. A wait that had not ended goes on.
    A requested step keeps its answer too, or a failure that its body has caught would be repeated.
    """
    nodes: set[StepKey] = _unfinished(entries)
    fatal = _fatal(entries, later)
    requests = (each.event for each in entries if isinstance(each.event, e.StepRequested))
    functions = {each.step for each in requests if each.kind == "function"}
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
            case e.RunSuspended() | e.RunResumed() if event.step in functions:
                yield entry  # it has waited only to keep to its rate
            case _ if isinstance(event, _PROGRESS):
                yield entry
            case e.TaskRecorded(step=number) if number and number not in fatal:
                yield entry
            case e.LinkRenewed():
                pass  # a fork has links of its own, which the node reads when it is entered again
            case e.ResultDeferred():
                pass  # a retry may yet take the step again
            case _:
                nodes.remove(node)
