"""The scheduling rules' one entrance: from a state and an outcome to the events that follow.

Each call makes one move, such as popping a node or feeding one connection, and changes nothing.
The caller folds the events and asks again.
"""

from typing import assert_never

from . import events as e
from . import outcomes, reasons
from .attempts import after_pause, after_return, after_throw
from .data import Input, Millis
from .dispatch import next_route
from .finishing import finish, out_of_time
from .lifecycle import Phase
from .popping import pop
from .state import RunState
from .sweep import sweep
from .workflow import Workflow


def decide(
    workflow: Workflow, state: RunState, outcome: outcomes.Outcome, now: Millis
) -> list[e.Event]:
    """No events means that there is nothing to do yet, or that the outcome came too late."""
    if state.phase is Phase.FINISHED:
        return []
    match outcome:
        case outcomes.Proceed():
            return _proceed(workflow, state, now)
        case outcomes.Returned():
            return after_return(workflow, state, outcome, now)
        case outcomes.Threw():
            return after_throw(workflow, state, outcome, now)
        case outcomes.Suspend():
            return [e.RunSuspended(state.active.job.node, outcome.until)]
        case outcomes.Wake():
            if state.suspended and state.step == outcome.step:
                return [e.RunResumed(state.suspended.node, outcome.by, outcome.items)]
            return []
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
    if state.suspended:
        is_due = state.suspended.until is not None and state.suspended.until <= now
        return [e.RunResumed(state.suspended.node, "timer")] if is_due else []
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
        events.append(finish(state, "success", reasons.NothingLeft()))
    return events
