"""The scheduling rules' one entrance: from a state and an outcome to the events that follow.

Each call makes one move, such as popping a node or feeding one connection, and changes nothing.
The caller folds the events and asks again.
"""

from typing import assert_never

from . import events as e
from . import outcomes, reasons
from .attempts import after_asking, after_pause, after_return, after_throw
from .callbacks import after_callback, before_reading_link
from .compatibility import misfits_for_move
from .data import Input, Millis
from .finishing import finish, finish_for_want_of_work, out_of_time
from .lifecycle import Phase
from .order.dispatch import next_route
from .order.popping import first_attempt, pop
from .order.sweep import sweep
from .recovery import after_recovery
from .state import RunState
from .waking import after_child, after_suspending, after_waiting, after_wake
from .workflow import Workflow


def decide(
    workflow: Workflow, state: RunState, outcome: outcomes.Outcome, now: Millis
) -> list[e.Event]:
    """No events means that there is nothing to do yet, or that the outcome came too late."""
    if isinstance(outcome, outcomes.Erase):
        return [e.RunErased(outcome.by)] if state.finished and not state.erased else []
    if state.finished:
        return []
    match outcome:
        case outcomes.Proceed():
            return [] if state.held else _proceed(workflow, state, now)
        case outcomes.Returned():
            return after_return(workflow, state, outcome, now)
        case outcomes.Threw():
            return after_throw(workflow, state, outcome, now)
        case outcomes.Suspend():
            return after_suspending(state, outcome)
        case outcomes.Ask():
            return after_asking(state, outcome)
        case outcomes.ReadLink():
            return before_reading_link(state)
        case outcomes.Wake():
            return after_wake(state, outcome)
        case outcomes.Deliver():
            return after_callback(workflow, state, outcome.callback)
        case outcomes.ChildEnded():
            return after_child(state, outcome)
        case outcomes.Recover():
            return after_recovery(workflow, state, outcome)
        case outcomes.Hold():
            return [] if state.held == outcome.reason else [e.RunHeld(outcome.reason)]
        case outcomes.Release():
            return [e.RunReleased(outcome.by, outcome.arrival)] if state.held else []
        case outcomes.Admit():
            return [e.RunAdmitted(outcome.place)]
        case outcomes.Move():
            if outcome.hash == state.workflow or misfits_for_move(
                state, workflow, outcome.workflow
            ):
                return []
            return [e.WorkflowChanged(outcome.hash, outcome.by)]
        case outcomes.Condemn():
            return [finish(state, "error", reasons.KilledItsProcess(outcome.exit_code))]
        case outcomes.Cancel():
            return [finish(state, "canceled", reasons.Canceled(outcome.by))]
        case _:
            assert_never(outcome)


def begin(started: e.RunStarted) -> list[e.Event]:
    """The events that open a log."""
    inputs = (Input(started.input, None),)
    return [started, e.NodeEnqueued(started.node, "front", inputs, reasons.StartsRun())]


def _proceed(workflow: Workflow, state: RunState, now: Millis) -> list[e.Event]:
    if state.phase is Phase.SCHEDULING:
        return _schedule(workflow, state, now)
    if state.phase is Phase.POPPED:  # only a fork stops here
        step = state.active
        return first_attempt(workflow, state, step.job, step.run_index, step.attempt + 1)
    if state.suspended:
        return after_waiting(state.suspended, now)
    return out_of_time(workflow, state, now) or after_pause(state, now)


def _schedule(workflow: Workflow, state: RunState, now: Millis) -> list[e.Event]:
    task = state.last_task
    # After a node that recorded no task, or the `until` node, nothing is fed and nothing released.
    goes_on = task is not None and task.step == state.pops and task.node != state.start.until
    if goes_on and (events := next_route(workflow, state)):
        return events
    if state.stack:
        return out_of_time(workflow, state, now) or pop(workflow, state)

    events = sweep(workflow, state) if goes_on else []
    if all(isinstance(event, e.ReleaseDeferred) for event in events):
        events.append(finish_for_want_of_work(state))
    return events
