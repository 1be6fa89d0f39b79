"""Applies an event to a run's state. It holds no rule, so an old log always reads the same."""

from collections.abc import Iterable
from typing import assert_never

from . import events as e
from . import reasons
from .data import Millis, Task
from .lifecycle import Phase, phase_after
from .state import Call, Job, RunState, Step
from .waiting import Slots
from .workflow import NodeName


def fold_all(entries: Iterable[e.Entry]) -> RunState:
    state = RunState()
    for entry in entries:
        fold(state, entry.event, entry.at)
    return state


def fold(state: RunState, event: e.Event, at: Millis) -> None:
    """Changes the state in place, so that folding a long run stays linear."""
    if state.phase is Phase.SUSPENDED or type(event) is e.RunRecovered:
        state.idle_ms += at - state.updated_at
    state.phase = phase_after(state.phase, event)
    state.seq += 1
    state.updated_at = at

    match event:
        case e.NodeEnqueued():
            _enqueue(state, event)
        case e.NodePopped():
            state.pops = state.step = state.pops + 1
            state.current = Step(state.stack.popleft(), event.run_index, at)
        case e.AttemptStarted():
            step = state.active
            step.attempt, step.handling, step.retry_at = event.attempt, event.handling, None
        case e.TaskRecorded():
            _record(state, event)
        case e.BranchEnded():
            state.routed += 1
        case e.InputParked():
            if event.node not in state.waiting:
                state.waiting[event.node] = Slots(event.inputs)
            state.waiting[event.node].park(event.slot, event.input, event.fed)
            state.routed += 1
        case e.NodeSkipped():
            _keep(state, event.node, event.notes)
            state.current = None
        case e.WaitingReleased() | e.SlotDropped():
            _unpark(state, event.node, event.slot)
            state.step = state.pops + 1
        case e.ReleaseDeferred():
            state.step = state.pops + 1
        case e.CallStarted():
            state.active.calls[event.item, event.ordinal] = Call(event, state.active.attempt)
        case e.CallFinished():
            state.active.calls[event.item, event.ordinal].finished = event
        case e.AttemptFailed():
            state.active.retry_at = event.retry_at
            for call in event.repeat:
                state.active.calls[call].repeat = True
        case e.RunSuspended():
            state.suspended = event
        case e.RunResumed():
            state.suspended = None
            state.active.answers.append(event)
        case e.RunStarted():
            state.started, state.started_at = event, at
        case e.RunRecovered():
            pass
        case e.RunFinished():
            state.suspended, state.finished = None, event
        case _:
            assert_never(event)


def _enqueue(state: RunState, event: e.NodeEnqueued) -> None:
    job = Job(event.node, event.inputs)
    if event.end == "front":
        state.stack.appendleft(job)
    else:
        state.stack.append(job)

    match event.reason:
        case reasons.DepthFirst() | reasons.BreadthFirst():
            state.routed += 1
        case reasons.JoinComplete(slot):
            _unpark(state, event.node, slot)
            state.routed += 1
        case reasons.InputsNotReady():
            state.put_back = (event.node, len(state.tasks.get(event.node, ())))
        case _:
            pass


def _unpark(state: RunState, node: NodeName, slot: int) -> None:
    state.waiting[node].remove(slot)
    if not state.waiting[node].by_number:
        del state.waiting[node]


def _record(state: RunState, event: e.TaskRecorded) -> None:
    step = state.active
    task = Task(
        event.node,
        event.run_index,
        state.step,
        step.job.inputs,
        event.outputs,
        event.error,
        event.notes.console,
        step.started_at,
        event.took_ms,
    )
    state.tasks.setdefault(event.node, []).append(task)
    state.last_task, state.routed = task, 0
    _keep(state, event.node, event.notes)
    if not (event.reason and event.reason.stops_run):
        state.current = None


def _keep(state: RunState, node: NodeName, notes: e.Notes) -> None:
    if notes.labels:
        state.labels = notes.labels
    if notes.memory:
        state.memory[node] = notes.memory
        if notes.has_items_left:
            state.open_loops.add(node)
        else:
            state.open_loops.discard(node)
