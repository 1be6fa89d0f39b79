"""One node's latest run as of a step: what it got and gave, its calls, its console, its errors."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine import events as e
from ...engine.data import Batch, Digest, Input
from ...engine.state import RunState
from ...engine.step import Step
from ...engine.workflow import Node, NodeName
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.log_format import from_row
from ..phrases import clipped
from ..python_steps import request_text, result_text, role_of
from ..sub_nodes import TOOL, uses_in
from ..unfinished import until_what
from .canvas import output_name
from .excerpts import Excerpt, excerpt
from .log import Log
from .node_calls import ShownCall, add_contents, calls_in

MAX_CONSOLE_LINES = 1000
MAX_FAILED_CALLS = 20


class Port(Struct):
    name: Annotated[str, Meta(description="An output's name, or the node that fed an input.")]
    count: int
    payload: Annotated[Digest | None, Meta(description="Null if the items hold nothing.")]


class ShownError(Struct):
    attempt: int
    message: str
    description: str | None
    payload: Digest
    item: Annotated[int | None, Meta(description="Of the first input, if one is to blame.")] = None
    call: Annotated[int | None, Meta(description="The offset of that item's last call.")] = None


class FailedCall(Struct):
    offset: int
    item: int


class NodeRun(Struct, rename="camel"):
    node: str
    type: str
    version: float
    parameters: Excerpt
    step: Annotated[int | None, Meta(description="Its latest. Null if it has not begun.")] = None
    previous_step: Annotated[int | None, Meta(description="That of its run before.")] = None
    next_step: Annotated[int | None, Meta(description="That of its next finished run.")] = None
    run_index: int | None = None
    handling: e.Handling | None = None
    took_ms: Annotated[int | None, Meta(description="Null if it has recorded no task.")] = None
    inputs: list[Port] = []
    outputs: list[Port] = []
    errors: Annotated[list[ShownError], Meta(description="One for each try that failed.")] = []
    console: Annotated[list[str], Meta(description=f"The first {MAX_CONSOLE_LINES} lines.")] = []
    console_count: int = 0
    calls: Annotated[list[ShownCall], Meta(description="From `offset` on.")] = []
    call_count: int = 0
    failed_calls: Annotated[
        list[FailedCall], Meta(description=f"The first {MAX_FAILED_CALLS}.")
    ] = []
    failed_call_count: int = 0
    is_sub_node: Annotated[bool, Meta(description="It works within other nodes' steps.")] = False
    used_by: Annotated[str | None, Meta(description="For a sub-node, the node of `step`.")] = None
    is_use_known: Annotated[bool, Meta(description="A log of format 1 may not say.")] = True
    is_python: Annotated[bool, Meta(description="It takes and gives a value, not items.")] = False
    summary: Annotated[str, Meta(description="What a Python workflow has requested.")] = ""


def node_run(log: Log, name: NodeName, step: int | None, offset: int, limit: int) -> NodeRun:
    """`offset` and `limit` page its calls. A node that has not begun may have inputs waiting."""
    run = log.at(step)
    node = run.graph.nodes.get(name) or log.at(None).workflow.node_named(name)
    is_requested = name not in run.graph.nodes
    parameters = excerpt(msgspec.json.encode(node.parameters))
    shown = NodeRun(name, node.type, node.version, parameters)
    shown.is_python = is_requested or role_of(run, name) is not None
    page = slice(offset, offset + limit)
    kinds = {each.kind for each in run.graph.connections if each.source == name}
    if kinds - {"main", TOOL} and not (run.tasks(name) or name in run.state.steps):
        shown.is_sub_node = True
        _add_use(shown, log, run, page)
        return shown
    if is_requested:
        steps = _requested_steps(log, name)
        last = max((each for each in steps if each <= run.state.pops), default=None)
        begun = None if last is None else _begun_at(log, last)
    else:
        steps, begun = [task.step for task in log.at(None).tasks(name)], _latest(log, run, name)
    shown.next_step = next((each for each in steps if each > run.state.pops), None)
    if begun is None:
        shown.inputs = [_input(fed) for fed in _waiting_for(run.state, name)]
        # A tool may have asked its server what it offers, for a root that never called it.
        roots = filter(None, (_latest(log, run, root) for root in run.graph.roots(name)))
        _add_calls(shown, _calls_by(name, log, run, [*roots]), page, run.payloads)
        return shown

    shown.previous_step = max((each for each in steps if each < begun.number), default=None)
    shown.run_index = steps.index(begun.id) if begun.id else begun.run_index
    shown.inputs = [_input(fed) for fed in begun.job.inputs]
    # In a fan-out all steps begin before any ends, so no step's own moment would show its result.
    entries = list(_entries(log, begun, inf if begun.id else run.state.seq))
    _add_outcome(shown, node, entries, run.payloads)
    if begun.id:
        _add_summary(shown, run, entries)
    _add_calls(shown, calls_in(run, entries), page, run.payloads)
    return shown


def _add_use(shown: NodeRun, log: Log, run: StoredRun, page: slice) -> None:
    """A sub-node's runs are those of other nodes in which it was used."""
    later = (each.step for each in uses_in(log.at(None)).get(shown.node, ()))
    shown.next_step = next((each for each in later if each > run.state.pops), None)
    if not (uses := uses_in(run).get(shown.node)):
        return
    *earlier, last = uses
    shown.step, shown.used_by, shown.is_use_known = last.step, last.root, last.is_sure
    shown.run_index, shown.previous_step = len(earlier), earlier[-1].step if earlier else None
    calls = _calls_by(shown.node, log, run, [_begun_at(log, last.step)])
    _add_calls(shown, calls, page, run.payloads)


def _calls_by(name: NodeName, log: Log, run: StoredRun, roots: list[Step]) -> list[ShownCall]:
    made = (calls_in(run, [*_entries(log, each, run.state.seq)]) for each in roots)
    return [call for calls in made for call in calls if call.sub_node == name]


def _add_calls(shown: NodeRun, calls: list[ShownCall], page: slice, payloads: Payloads) -> None:
    shown.calls, shown.call_count = calls[page], len(calls)
    failed = [
        FailedCall(offset, each.item)
        for offset, each in enumerate(calls)
        if each.result not in (None, "succeeded")
    ]
    shown.failed_calls, shown.failed_call_count = failed[:MAX_FAILED_CALLS], len(failed)
    offsets: defaultdict[int | None, list[int]] = defaultdict(list)
    for offset, each in enumerate(calls):
        offsets[each.item].append(offset)
    for error in shown.errors:
        made = bisect_right(offsets[error.item], error.attempt, key=lambda at: calls[at].attempt)
        error.call = offsets[error.item][made - 1] if made else None
    for call in shown.calls:
        add_contents(call, payloads)


def _latest(log: Log, run: StoredRun, name: NodeName) -> Step | None:
    state = run.state
    steps = [step.number for step in state.steps.values() if step.node == name]
    steps += (state.pops, *(task.step for task in run.tasks(name)[-1:]))
    popped = (_begun_at(log, step) for step in steps if step)
    return next((each for each in popped if each.node == name), None)


def _requested_steps(log: Log, name: NodeName) -> list[int]:
    """From the log, since one that is abandoned leaves nothing in the state."""
    rows = log.store.events(log.row.identity.id, 0)
    events = (from_row(row).event for row in rows if row.type == e.StepRequested.__name__)
    return [each.step for each in events if isinstance(each, e.StepRequested) and each.node == name]


def _begun_at(log: Log, step: int) -> Step:
    run = log.at(step - 1)
    events = (entry.event for entry in run.unfold(step))
    first = next(each for each in events if isinstance(each, e.NodePopped | e.StepRequested))
    return run.state.step_of(first)


def _entries(log: Log, begun: Step, last_seq: float) -> Iterator[e.Entry]:
    """The node's own, from its first pop to its end. Other nodes may run in between."""
    for entry in log.at(begun.number - 1).unfold(until_seq=last_seq):
        is_of_its_node = getattr(entry.event, "node", None) == begun.node
        if is_of_its_node and getattr(entry.event, "step", 0) == begun.id:
            if isinstance(entry.event, e.ResultDeferred):
                entry = msgspec.structs.replace(entry, event=entry.event.result)
            yield entry
            if isinstance(entry.event, e.TaskRecorded | e.NodeSkipped | e.StepAbandoned):
                return


def _waiting_for(state: RunState, name: NodeName) -> Sequence[Input | None]:
    if job := next((job for job in state.stack if job.node == name), None):
        return job.inputs
    slots = state.waiting.get(name)
    inputs = dict(enumerate(slots.by_number[slots.numbers[0]] if slots else ()))
    for early in (each for each in state.all_deferred_inputs if each.node == name):
        inputs[early.input] = inputs.get(early.input) or early.fed
    return [inputs.get(index) for index in range(max(inputs, default=-1) + 1)]


def _input(fed: Input | None) -> Port:
    return _port(fed.source.node if fed and fed.source else "", fed.items if fed else Batch(0))


def _port(name: str, batch: Batch) -> Port:
    return Port(name, batch.count, batch.payload)


def _add_outcome(shown: NodeRun, node: Node, entries: list[e.Entry], payloads: Payloads) -> None:
    """A function's errors are those of its calls, which have them even if the step goes on."""
    attempt, console, raised = 0, list[str](), list[ShownError]()
    for entry in entries:
        error = None
        match event := entry.event:
            case e.NodePopped() | e.StepRequested():
                shown.step = entry.step
            case e.AttemptStarted():
                attempt, shown.handling = event.attempt, event.handling
            case e.AttemptFailed():
                error = event.error
                console += payloads.console(event.console)
            case e.CallFinished(result="no reply") if shown.is_python:
                raised.append(_error(payloads, attempt, event.reply))
            case e.NodeSkipped():
                console += payloads.console(event.notes.console)
            case e.TaskRecorded():
                error, shown.took_ms = event.error, event.took_ms
                console += payloads.console(event.notes.console)
                outputs = enumerate(event.outputs)
                shown.outputs = [_port(output_name(node, n), batch) for n, batch in outputs]
            case _:
                pass
        if error:
            shown.errors.append(_error(payloads, attempt, error))
    shown.errors = raised if len(raised) >= len(shown.errors) else shown.errors
    shown.console = [clipped(line) for line in console[:MAX_CONSOLE_LINES]]
    shown.console_count = len(console)


def _add_summary(shown: NodeRun, run: StoredRun, entries: list[e.Entry]) -> None:
    """For a step that a body has requested."""
    asked = entries[0].event
    assert isinstance(asked, e.StepRequested)
    match last := entries[-1].event:
        case e.TaskRecorded(error=None):
            ending = f"It {result_text(run, asked.kind, last)}."
        case e.StepAbandoned():
            ending = "It was abandoned."
        case e.RunSuspended():
            ending = f"It waits {until_what(run, last)}."
        case _:
            ending = ""
    shown.summary = f"{asked.by} requested {request_text(run, asked)}. {ending}".strip()


def _error(payloads: Payloads, attempt: int, error: Digest) -> ShownError:
    failure = payloads.error(error)
    description = failure.get("description")
    message, description = clipped(failure["message"]), description and clipped(description)
    return ShownError(attempt, message, description, error, failure.get("itemIndex"))
