"""What events do to a run as a whole."""

from .. import events as e
from .. import reasons
from ..journal import Call
from ..lifecycle import Phase
from ..state import RunState
from ..step import Step
from . import body
from .effects import effect
from .journal import interrupt, mark_to_repeat


@effect
def start(state: RunState, event: e.RunStarted) -> None:
    state.started, state.started_at = event, state.updated_at
    state.workflow, state.pinned, state.max_steps = event.workflow, event.pinned, event.max_steps
    state.parent, state.private_to = event.parent, event.private_to


@effect
def fork(state: RunState, event: e.RunForked) -> None:
    state.started_at, state.idle_ms, state.crashes = state.updated_at, 0, 0
    state.held, state.place, state.children = None, None, []
    if event.private_to != state.private_to:  # a retry stays with its origin's state
        state.forked_seq = state.seq
    state.parent, state.private_to = event.parent, event.private_to
    state.pinned, state.max_steps = state.pinned | event.pinned, event.max_steps
    for step in state.steps.values():
        step.journal.origins.append(event.origin)
    for step in state.active:
        if step.result is None or step.node in event.repeats:
            _take_again(state, step, event.repeats.get(step.node, event.repeat))
    if state.body:
        body.fork(state, state.body, event)


def _take_again(state: RunState, step: Step, repeat: tuple[e.CallId, ...]) -> None:
    """A wait goes on, unless it is for a sub-workflow, which reports to the fork's origin."""
    if step.suspended is None or step.suspended.awaits == "child":
        step.phase, step.suspended, step.result = Phase.POPPED, None, None
    step.started_at, step.retry_at = state.updated_at, None
    step.attempts_before_fork, step.journal.awaited_child = step.attempt, None
    mark_to_repeat(step, repeat, "retry")


@effect
def adopt(state: RunState, event: e.RunAdopted) -> None:
    """n8n's earlier waits are not in the log, so no time limit counts its time."""
    state.idle_ms = state.updated_at - state.started_at


@effect
def change_workflow(state: RunState, event: e.WorkflowChanged) -> None:
    state.workflow = event.workflow
    if state.steps:  # then the last task's outputs have gone along the old connections
        state.handing_on = None
    for step in state.steps.values():
        for call in step.journal.calls.values():
            call.on_change = "keep"


@effect
def hold(state: RunState, event: e.RunHeld) -> None:
    state.held = event.reason
    if isinstance(event.reason, reasons.Imported):
        state.place = None  # it was a place in another store


@effect
def release(state: RunState, event: e.RunReleased) -> None:
    arrival, held = event.arrival, state.held
    if isinstance(held, reasons.RequestChanged):
        calls = state.step_in_hold(held).journal.calls
        for call in calls.values():
            call.on_change = "keep" if arrival else "drop"
        changed = calls[held.item, held.ordinal]
        _rule_on([changed] if changed.is_to_be_resent else [], arrival)
    elif isinstance(held, reasons.CallsInDoubt):
        _rule_on(state.step_in_hold(held).journal.in_doubt, arrival)
    state.held = None
    interrupt(state, *state.all_active)


def _rule_on(calls: list[Call], arrival: e.Arrival | None) -> None:
    for call in calls:
        call.has_arrived = False
        if arrival and (not arrival.items or call.started.item in arrival.items):
            call.has_arrived, call.given_reply = True, arrival.reply


@effect
def admit(state: RunState, event: e.RunAdmitted) -> None:
    state.held, state.place = None, event.place


@effect
def recover(state: RunState, event: e.RunRecovered) -> None:
    if event.lost_owner is not None and state.is_at_work:
        state.crashes += 1
    interrupt(state, *state.all_active)


@effect
def finish(state: RunState, event: e.RunFinished) -> None:
    state.held, state.finished = None, event
    for step in state.all_active:
        if step.id and state.body:
            state.body.remove_from_indexes(step)
        step.suspended = None


@effect
def erase(state: RunState, event: e.RunErased) -> None:
    state.erased = event


@effect
def note(state: RunState, event: e.CallbackRefused | e.NodeContinued | e.BodyYielded) -> None:
    """These are for the log's readers."""
