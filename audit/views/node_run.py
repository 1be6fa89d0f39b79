"""One node's latest run as of a step: what it got and gave, its calls, its console, its errors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine import events as e
from ...engine.data import Batch, Digest, Input, Millis
from ...engine.state import RunState
from ...engine.step import Step
from ...engine.workflow import Node, NodeName
from ...nodes.ai.messages import MODEL_CALL
from ...nodes.sdk.moments import iso
from ...runs.payloads import Payloads
from ...runs.run import StoredRun
from ...store.log_format import from_row
from ..model_calls import Line, lines_of, prompt_of, reply_of, token_counts
from ..phrases import clipped
from ..python_steps import request_text, result_text, role_of
from ..words import until_what
from .canvas import output_name
from .excerpts import Excerpt, excerpt
from .log import Log

MAX_CONSOLE_LINES = 1000


class Port(Struct):
    name: Annotated[str, Meta(description="An output's name, or the node that fed an input.")]
    count: int
    payload: Annotated[Digest | None, Meta(description="Null if the items hold nothing.")]


class ShownError(Struct):
    attempt: int
    message: str
    description: str | None
    payload: Digest


class ShownCall(Struct, rename="camel"):
    item: int
    ordinal: int
    attempt: int
    kind: str
    again: str | None
    child: str | None
    request: Digest
    started_at: str
    summary: Annotated[str, Meta(description="Its method and URL, or its model and tokens.")] = ""
    result: e.CallResult | None = None
    reply: Digest | None = None
    took_ms: int | None = None
    said: Annotated[list[Line], Meta(description="To a model and by it, in this call.")] = []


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
    is_python: Annotated[bool, Meta(description="It takes and gives a value, not items.")] = False
    summary: Annotated[str, Meta(description="What a Python workflow has requested.")] = ""


class _Addressed(Struct):
    url: str
    method: str = ""


def node_run(log: Log, name: NodeName, step: int | None, offset: int, limit: int) -> NodeRun:
    """`offset` and `limit` page its calls. A node that has not begun may have inputs waiting."""
    run = log.at(step)
    node = run.graph.nodes.get(name) or log.at(None).workflow.node_named(name)
    is_requested = name not in run.graph.nodes
    parameters = excerpt(msgspec.json.encode(node.parameters))
    shown = NodeRun(name, node.type, node.version, parameters)
    shown.is_python = is_requested or role_of(run, name) is not None
    if is_requested:
        steps = _requested_steps(log, name)
        last = max((each for each in steps if each <= run.state.pops), default=None)
        begun = None if last is None else _begun_at(log, last)
    else:
        steps, begun = [task.step for task in log.at(None).tasks(name)], _latest(log, run, name)
    shown.next_step = next((each for each in steps if each > run.state.pops), None)
    if begun is None:
        shown.inputs = [_input(fed) for fed in _waiting_for(run.state, name)]
        return shown

    shown.previous_step = max((each for each in steps if each < begun.number), default=None)
    shown.run_index = steps.index(begun.id) if begun.id else begun.run_index
    shown.inputs = [_input(fed) for fed in begun.job.inputs]
    # In a fan-out all steps begin before any ends, so no step's own moment would show its result.
    entries = list(_entries(log, begun, inf if begun.id else run.state.seq))
    _add_outcome(shown, node, entries, run.payloads)
    if shown.is_python:
        _add_python_outcome(shown, run, entries)
    calls = _calls(entries)
    shown.calls, shown.call_count = calls[offset : offset + limit], len(calls)
    for call in shown.calls:
        if call.kind == MODEL_CALL and not run.payloads.is_erased:
            _add_conversation(call, run.payloads)
        else:
            call.summary = _summary(run.payloads, call.request)
    return shown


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
    for entry in log.at(begun.number - 1).unfold():
        if entry.seq > last_seq:
            return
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
    attempt, console = 0, list[str]()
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
    shown.console = [clipped(line) for line in console[:MAX_CONSOLE_LINES]]
    shown.console_count = len(console)


def _add_python_outcome(shown: NodeRun, run: StoredRun, entries: list[e.Entry]) -> None:
    """A function's errors are those of its calls, which have them even if the step goes on."""
    attempt, raised = 0, list[ShownError]()
    for event in (entry.event for entry in entries):
        attempt = event.attempt if isinstance(event, e.AttemptStarted) else attempt
        if isinstance(event, e.CallFinished) and event.result == "no reply":
            raised.append(_error(run.payloads, attempt, event.reply))
    shown.errors = raised if len(raised) >= len(shown.errors) else shown.errors
    match entries[0].event, entries[-1].event:
        case e.StepRequested() as asked, e.TaskRecorded(error=None) as task:
            ending = f"It {result_text(run, asked.kind, task)}."
        case e.StepRequested() as asked, e.StepAbandoned():
            ending = "It was abandoned."
        case e.StepRequested() as asked, e.RunSuspended() as suspended:
            ending = f"It waits {until_what(run, suspended)}."
        case e.StepRequested() as asked, _:
            ending = ""
        case _:
            return
    shown.summary = f"{asked.by} requested {request_text(run, asked)}. {ending}".strip()


def _error(payloads: Payloads, attempt: int, error: Digest) -> ShownError:
    failure = payloads.error(error)
    description = failure.get("description")
    message, description = clipped(failure["message"]), description and clipped(description)
    return ShownError(attempt, message, description, error)


def _calls(entries: list[e.Entry]) -> list[ShownCall]:
    """Every one that was sent, also those that a later try or a recovery sent again."""
    attempt, calls = 0, list[ShownCall]()
    latest: dict[e.CallId, tuple[ShownCall, Millis]] = {}
    for entry in entries:
        match event := entry.event:
            case e.AttemptStarted():
                attempt = event.attempt
            case e.CallStarted(item=item, ordinal=ordinal):
                facts = (event.kind, event.again, event.child, event.request, iso(entry.at))
                calls.append(ShownCall(item, ordinal, attempt, *facts))
                latest[item, ordinal] = calls[-1], entry.at
            case e.CallFinished():
                call, started_at = latest[event.item, event.ordinal]
                call.result, call.reply = event.result, event.reply
                call.took_ms = entry.at - started_at
            case _:
                pass
    return calls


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
