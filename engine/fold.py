"""Applies an event to a run's state. It holds no rule, so an old log always reads the same."""

from collections.abc import Callable
from typing import Any, Literal, get_type_hints

from . import events as e
from . import reasons
from .data import Millis, Task
from .journal import Answer, Call, Question, Wait
from .lifecycle import phase_after
from .state import Job, Link, RunState, Step
from .waiting import Slots
from .workflow import NodeName

Effect = Callable[[RunState, Any], None]

EFFECTS: dict[type[e.Event], Effect] = {}


def fold(state: RunState, event: e.Event, at: Millis) -> None:
    """Changes the state in place, so that folding a long run stays linear."""
    kind = type(event)
    if state.suspended or state.held or kind is e.RunRecovered:
        state.idle_ms += at - state.updated_at
    state.phase = phase_after(state.phase, event)
    state.seq += 1
    if kind is not e.RunErased:  # which does not change when the run ended
        state.updated_at = at
    EFFECTS[kind](state, event)


def _effect(apply: Effect) -> Effect:
    """Registers the function for the event, or the events, that it is annotated with."""
    kinds = get_type_hints(apply)["event"]
    EFFECTS.update(dict.fromkeys(getattr(kinds, "__args__", [kinds]), apply))
    return apply


# The run as a whole


@_effect
def _start(state: RunState, event: e.RunStarted) -> None:
    state.started, state.started_at = event, state.updated_at
    state.workflow, state.pinned, state.max_steps = event.workflow, event.pinned, event.max_steps
    state.parent, state.private_to = event.parent, event.private_to


@_effect
def _fork(state: RunState, event: e.RunForked) -> None:
    state.started_at, state.idle_ms, state.crashes = state.updated_at, 0, 0
    state.held, state.place, state.children = None, None, []
    state.parent, state.private_to = event.parent, event.private_to
    state.pinned, state.max_steps = state.pinned | event.pinned, event.max_steps
    for step in filter(None, [state.current, *state.askers]):
        step.journal.origins.append(event.origin)
    if step := state.current:
        step.started_at, step.retry_at = state.updated_at, None
        step.attempts_before_fork, step.journal.awaited_child = step.attempt, None
        _mark_to_repeat(step, event.repeat, "retry")


@_effect
def _change_workflow(state: RunState, event: e.WorkflowChanged) -> None:
    state.workflow = event.workflow
    for step in filter(None, [state.current, *state.askers]):
        for call in step.journal.calls.values():
            call.on_change = "keep"


@_effect
def _hold(state: RunState, event: e.RunHeld) -> None:
    state.held = event.reason
    if isinstance(event.reason, reasons.Imported):
        state.place = None  # it was a place in another store


@_effect
def _release(state: RunState, event: e.RunReleased) -> None:
    arrival = event.arrival
    if isinstance(state.held, reasons.RequestChanged):
        for call in state.active.journal.calls.values():
            call.on_change = "keep" if arrival else "drop"
        changed = state.active.journal.calls[state.held.item, state.held.ordinal]
        _rule_on([changed] if changed.is_to_be_resent else [], arrival)
    elif isinstance(state.held, reasons.CallsInDoubt):
        _rule_on(state.active.journal.in_doubt, arrival)
    state.held = None
    _interrupt(state)


def _rule_on(calls: list[Call], arrival: e.Arrival | None) -> None:
    for call in calls:
        call.has_arrived = False
        if arrival and (not arrival.items or call.started.item in arrival.items):
            call.has_arrived, call.given_reply = True, arrival.reply


@_effect
def _admit(state: RunState, event: e.RunAdmitted) -> None:
    state.held, state.place = None, event.place


@_effect
def _recover(state: RunState, event: e.RunRecovered) -> None:
    if event.lost_owner is not None:
        state.crashes += 1
    _interrupt(state)


@_effect
def _finish(state: RunState, event: e.RunFinished) -> None:
    state.suspended, state.held, state.finished = None, None, event


@_effect
def _erase(state: RunState, event: e.RunErased) -> None:
    state.erased = event


@_effect
def _note(state: RunState, event: e.Replied | e.CallbackRefused | e.NodeContinued) -> None:
    """These are for the log's readers."""


# The stack and the waiting area


@_effect
def _enqueue(state: RunState, event: e.NodeEnqueued) -> None:
    job = Job(event.node, event.inputs)
    match event.reason:
        case reasons.DepthFirst() | reasons.BreadthFirst():
            state.routed += 1
        case reasons.JoinComplete(slot):
            _unpark(state, event.node, slot)
            state.routed += 1
        case reasons.InputsNotReady():
            state.put_back = (event.node, len(state.tasks.get(event.node, ())))
        case reasons.AskedFor():
            job = Job(event.node, event.inputs, asked=event.reason)
        case reasons.AwaitsAnswers():
            job = Job(event.node, event.inputs, continues=True)
        case _:
            pass
    if event.end == "front":
        state.stack.appendleft(job)
    else:
        state.stack.append(job)


@_effect
def _pop(state: RunState, event: e.NodePopped) -> None:
    state.pops = state.step = state.pops + 1
    job = state.stack.popleft()
    if job.continues:
        state.current = state.askers.pop()
    else:
        state.current = Step(job, event.run_index, state.pops, state.updated_at)


@_effect
def _end_branch(state: RunState, event: e.BranchEnded) -> None:
    state.routed += 1


@_effect
def _park(state: RunState, event: e.InputParked) -> None:
    if event.node not in state.waiting:
        state.waiting[event.node] = Slots(event.inputs)
    state.waiting[event.node].park(event.slot, event.input, event.fed)
    state.routed += 1


@_effect
def _clear_slot(state: RunState, event: e.WaitingReleased | e.SlotDropped) -> None:
    _unpark(state, event.node, event.slot)
    state.step = state.pops + 1


@_effect
def _defer(state: RunState, event: e.ReleaseDeferred) -> None:
    state.step = state.pops + 1


def _unpark(state: RunState, node: NodeName, slot: int) -> None:
    state.waiting[node].remove(slot)
    if not state.waiting[node].by_number:
        del state.waiting[node]


# One node


@_effect
def _start_attempt(state: RunState, event: e.AttemptStarted) -> None:
    step = state.active
    step.attempt, step.handling, step.retry_at = event.attempt, event.handling, None
    _interrupt(state)


@_effect
def _fail_attempt(state: RunState, event: e.AttemptFailed) -> None:
    step = state.active
    step.retry_at, state.crashes = event.retry_at, 0
    if isinstance(event.reason, reasons.ItemsFailed):
        step.last_returned = event.attempt
    _mark_to_repeat(step, event.repeat, "retry")


@_effect
def _step_aside(state: RunState, event: e.NodeAsked) -> None:
    state.askers.append(state.active)
    state.current = None


@_effect
def _skip(state: RunState, event: e.NodeSkipped) -> None:
    _keep(state, event.node, event.notes)
    _end_step(state, None)


@_effect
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
        _end_step(state, task)


def _end_step(state: RunState, task: Task | None) -> None:
    job = state.active.job
    if job.asked:
        question = Question(job.node, job.asked.item, job.inputs[0].items)
        state.askers[-1].journal.answers.append(Answer(question, task))
    state.current, state.crashes = None, 0


def _keep(state: RunState, node: NodeName, notes: e.Notes) -> None:
    if notes.labels:
        state.labels = notes.labels
    if notes.memory:
        state.memory[node] = notes.memory
        if notes.has_items_left:
            state.open_loops.add(node)
        else:
            state.open_loops.discard(node)


# Calls


@_effect
def _start_call(state: RunState, event: e.CallStarted) -> None:
    step, place = state.active, (event.item, event.ordinal)
    call = Call(event, step.attempt, state.seq, step.journal.interrupted_at, state.updated_at)
    if event.nature is None:
        call.on_change = "keep"
    if earlier := step.journal.calls.get(place):
        call.replaced_seq = state.seq if earlier.finished else earlier.replaced_seq
        if event.again == "in doubt":
            call.attempt, call.seq, call.on_change = earlier.attempt, earlier.seq, earlier.on_change
            call.built_after, call.first_sent_at = earlier.built_after, earlier.first_sent_at
    step.journal.calls[place] = call
    if event.child is not None:
        step.journal.awaited_child = place
        state.children.append(event.child)


@_effect
def _prepare_call(state: RunState, event: e.CallPrepared) -> None:
    state.active.journal.calls[event.item, event.ordinal].receipt = event.receipt


@_effect
def _finish_call(state: RunState, event: e.CallFinished) -> None:
    journal, place = state.active.journal, (event.item, event.ordinal)
    call = journal.calls[place]
    if call.finished:  # it was in doubt, and has turned out to have arrived
        call.replaced_seq = state.seq
    call.finished, call.repeat, state.crashes = event, None, 0
    if journal.awaited_child == place:
        journal.awaited_child = None


@_effect
def _check_call(state: RunState, event: e.CallChecked) -> None:
    state.active.journal.calls[event.item, event.ordinal].has_arrived = event.has_arrived


@_effect
def _expire_calls(state: RunState, event: e.CallsExpired) -> None:
    _mark_to_repeat(state.active, event.calls, "stale")


def _mark_to_repeat(
    step: Step, places: tuple[e.CallId, ...], why: Literal["retry", "stale"]
) -> None:
    for place in places:
        step.journal.calls[place].repeat = why


def _interrupt(state: RunState) -> None:
    if state.current:
        journal = state.current.journal
        journal.interrupted_seq, journal.interrupted_at = state.seq, state.updated_at


# Waits and callbacks


@_effect
def _suspend(state: RunState, event: e.RunSuspended) -> None:
    state.suspended = event


@_effect
def _resume(state: RunState, event: e.RunResumed) -> None:
    assert state.suspended is not None
    if state.suspended.awaits == "callback":
        state.link.spent_by_step = state.active.number
        if event.by != "callback":
            state.link.lapsed[event.node] = state.updated_at
    if state.suspended.awaits != "child":
        state.active.journal.waits.append(Wait(state.suspended.awaits, event))
    if event.callback is not None:
        del state.link.kept[event.callback]
    state.suspended, state.crashes = None, 0


@_effect
def _accept(state: RunState, event: e.CallbackAccepted) -> None:
    state.link.accepted.setdefault(event.callback.fingerprint, state.updated_at)
    state.link.kept[event.callback.id] = event.callback


@_effect
def _renew_link(state: RunState, event: e.LinkRenewed) -> None:
    state.link = Link(event.link)
