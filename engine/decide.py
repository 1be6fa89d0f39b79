"""The scheduling rules' one entrance: from a state and an outcome to what follows.

An *outcome* is something that has happened: a node has returned, a callback has come, or merely
time has passed. `decide` answers with events, and changes nothing itself. The driver appends them
to the log, folds them into the state, and asks again with `Proceed`. Each of those calls makes one
move, such as popping a node or feeding one connection. When no move is left, the answer has the
commands: the nodes to run, and when to ask again.

Since the same state, outcome and time always give the same events, `stepfold verify` can decide a
whole run again from its log.
"""

from typing import assert_never

from . import events as e
from . import outcomes, reasons
from .admission import after_review
from .attempts import after_asking, after_pause, after_return, after_throw
from .body.rules import (
    Keeping,
    after_cancel,
    after_request,
    commands_for_body,
    move_for_body,
    worth_keeping_until,
)
from .callbacks import after_callback, before_reading_link, kept_callback_for
from .commands import Command, FollowChildren, LetGo, Ready, RunAttempt, SetTimer
from .compatibility import misfits_for_move
from .data import Input, Millis
from .finishing import finish, finish_for_want_of_work, out_of_time
from .lifecycle import Phase
from .order.dispatch import next_route
from .order.parallel import next_look_at, out_of_order
from .order.popping import first_attempt, pop
from .order.sweep import sweep
from .recovery import after_recovery
from .state import RunState
from .step import Step
from .waking import after_child, after_waiting, after_wake
from .workflow import Workflow

LINGER_MS = 65_000
"""A run that is due sooner than this stays with its owner, as in n8n."""


def decide(
    workflow: Workflow,
    state: RunState,
    outcome: outcomes.Outcome,
    now: Millis,
    linger_ms: int = LINGER_MS,
    keeps_bodies: Keeping = "never",
) -> Ready:
    """If an outcome other than `Proceed` gives no events, it has come too late to matter."""
    if state.finished:
        if isinstance(outcome, outcomes.Erase) and not state.erased:
            return Ready([e.RunErased(outcome.by)])
        return Ready()
    if not isinstance(outcome, outcomes.Proceed):
        return Ready(_after(workflow, state, outcome, now))
    events = _next_move(workflow, state, now)
    if not events:
        return Ready(commands=_commands(workflow, state, now, linger_ms, keeps_bodies))
    is_alone = workflow.max_parallel == 1 and not (state.steps or state.deferred_inputs)
    if is_alone and isinstance(last := events[-1], e.AttemptStarted):
        return Ready(events, [RunAttempt(last.node)])  # nothing else can move until it has run
    return Ready(events)


def begin(started: e.RunStarted) -> list[e.Event]:
    """The events that open a log."""
    inputs = (Input(started.input, None),)
    return [started, e.NodeEnqueued(started.node, "front", inputs, reasons.StartsRun())]


def _after(
    workflow: Workflow, state: RunState, outcome: outcomes.Happening, now: Millis
) -> list[e.Event]:
    match outcome:
        case outcomes.Returned():
            return after_return(workflow, state, outcome, now)
        case outcomes.Threw():
            return after_throw(workflow, state, outcome, now)
        case outcomes.Request():
            return after_request(state, outcome.asked)
        case outcomes.Suspend(key, until, awaits, details):
            step = state.step_with(key)
            return [e.RunSuspended(step.node, until, awaits, details, step=step.id)]
        case outcomes.Ask():
            return after_asking(state, outcome)
        case outcomes.ReadLink():
            return before_reading_link(workflow, state, state.steps[outcome.node])
        case outcomes.Wake():
            return after_wake(state, outcome, now)
        case outcomes.Deliver():
            return after_callback(workflow, state, outcome.callback, now)
        case outcomes.ChildEnded():
            return after_child(state, outcome)
        case outcomes.Recover():
            return after_recovery(workflow, state, outcome)
        case outcomes.Review():
            return after_review(workflow, state, outcome)
        case outcomes.Hold():
            return [] if state.held == outcome.reason else [e.RunHeld(outcome.reason)]
        case outcomes.Release():
            return [e.RunReleased(outcome.by, outcome.arrival)] if state.held else []
        case outcomes.Move(new, name, by):
            is_refused = name == state.workflow or misfits_for_move(state, workflow, new)
            return [] if is_refused else [e.WorkflowChanged(name, by)]
        case outcomes.Condemn():
            return [finish(state, "error", reasons.KilledItsProcess(outcome.exit_code))]
        case outcomes.Cancel():
            return after_cancel(workflow, state, outcome)
        case outcomes.Erase():
            return []
        case _:
            assert_never(outcome)


def _next_move(workflow: Workflow, state: RunState, now: Millis) -> list[e.Event]:
    if state.handing_on and (events := next_route(workflow, state, state.handing_on)):
        return events
    if state.held:
        return []
    active = state.active if state.steps else []
    for step in active:
        if events := _move_of(workflow, state, step, now):
            return events
    if workflow.max_parallel == len(active) == 1 and not (
        active[0].result or state.deferred_inputs
    ):
        return []  # no other step may open
    if active or state.deferred_inputs:
        return out_of_order(workflow, state, now)
    if state.stack:
        return out_of_time(workflow, state, now) or pop(workflow, state, state.stack[0])

    # After a node that recorded no task, or the `until` node, n8n releases no join.
    task = state.last_task if state.ends_with_task else None
    events = sweep(workflow, state) if task and task.node != state.start.until else []
    if all(isinstance(event, e.ReleaseDeferred) for event in events):
        events.append(finish_for_want_of_work(state))
    return events


def _move_of(workflow: Workflow, state: RunState, step: Step, now: Millis) -> list[e.Event]:
    if step.suspended:
        return kept_callback_for(workflow, state, step, now) or after_waiting(state, step, now)
    if step.phase is Phase.POPPED:  # only a fork stops here
        return first_attempt(workflow, state, step.job, step.run_index, step.attempt + 1)
    if step.phase is Phase.DONE:
        return []
    if step.phase is Phase.WAITING and state.body:
        return out_of_time(workflow, state, now) or move_for_body(state, state.body, now)
    return out_of_time(workflow, state, now) or after_pause(step, now)


def _commands(
    workflow: Workflow, state: RunState, now: Millis, linger_ms: int, keeps_bodies: Keeping
) -> list[Command]:
    if state.held:
        return [LetGo()]
    commands: list[Command] = []
    for step in state.steps.values():
        if step.phase is Phase.RUNNING:
            commands.append(RunAttempt(step.node))
        elif step.phase is Phase.WAITING and state.body:
            commands += commands_for_body(state.body)
        elif step.retry_at is not None:
            commands.append(SetTimer(step.retry_at))
        elif step.suspended and (child := step.child):
            commands.append(FollowChildren((child,)))
        elif step.suspended and step.suspended.until is not None:
            commands.append(SetTimer(step.suspended.until))
    if workflow.max_parallel > 1 and (at := next_look_at(state, now)):
        commands.append(SetTimer(at))
    if state.is_resting and ((ends_at := state.wait_ends_at) is None or ends_at - now >= linger_ms):
        kept_until = worth_keeping_until(state.body, keeps_bodies, linger_ms) if state.body else 0
        commands.append(SetTimer(kept_until) if now < kept_until else LetGo())
    return commands
