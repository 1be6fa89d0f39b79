"""The rules for the steps that a body requests.

While the body has an answer to hear, none of its steps begins, wakes or takes a signal. The body
may be about to abandon that very step: a timeout has won its race, or the run is being canceled.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import structs

from .. import events as e
from .. import reasons
from ..attempts import after_pause
from ..commands import Command, FollowChildren, RunRequested, SetTimer
from ..data import Millis
from ..finishing import finish
from ..journal import calls_to_repeat
from ..lifecycle import Phase
from ..outcomes import Cancel
from ..state import RunState
from ..waking import resume
from ..workflow import Workflow
from .signals import kept_signal
from .state import Body

FEW_REQUESTS = 50
KEPT_MS_PER_REQUEST = 100
FOR_EVER: Millis = 2**53

Keeping = Literal["never", "briefly", "always"]
"""Whether a long body stays in memory while it waits: briefly in a process that stays up, and
always under a virtual clock, where waiting takes no time."""


def after_request(state: RunState, asked: e.StepRequested) -> list[e.Event]:
    if state.pops >= state.max_steps:
        return [finish(state, "error", reasons.TooManySteps(state.max_steps))]
    node, number, attempt, repeat = asked.node, state.pops + 1, 1, ()
    if earlier := state.body and state.body.unfinished.get(asked.repeats):
        child = earlier.journal.awaited_child
        repeat = (*calls_to_repeat(earlier.journal), *([child] if child else []))
        attempt = earlier.attempt + 1
    requested = structs.replace(asked, step=number, repeat=repeat)

    if pinned := state.pinned.get(node):
        task = e.TaskRecorded(node, len(state.tasks.get(node, ())), (), (pinned,), 0, step=number)
        return [requested, e.AttemptStarted(node, attempt, "pinned", step=number), task]
    events: list[e.Event] = [requested, e.AttemptStarted(node, attempt, step=number)]
    if asked.kind in ("sleep", "signal"):
        awaits = "time" if asked.kind == "sleep" else "callback"
        events.append(e.RunSuspended(node, asked.until, awaits, step=number))
    return events


def after_cancel(workflow: Workflow, state: RunState, cancel: Cancel) -> list[e.Event]:
    """A copy of a run must not undo what the original has done, and a suspected run cannot."""
    body = state.body
    cannot = isinstance(state.held, reasons.Restored | reasons.Imported | reasons.Suspected)
    if not body or cancel.force or cannot or not workflow.nodes[body.node].ports.hears_cancel:
        return [finish(state, "canceled", reasons.Canceled(cancel.by))]
    return [] if body.canceled_by else [e.CancelRequested(cancel.by)]


def move_for_body(state: RunState, body: Body, now: Millis) -> list[e.Event]:
    """While the body waits. Each of these moves is made alone, since it may give an answer."""
    if body.listening and (found := kept_signal(state, body)):
        step, callback = found
        return resume(state, step, "callback", now, callback.items, callback.id)
    if not body.timers or now < body.timers[0][0]:
        return []
    step = body.open[body.timers[0][1]]
    return (
        after_pause(step, now) if step.phase is Phase.PAUSED else resume(state, step, "timer", now)
    )


def worth_keeping_until(body: Body, keeping: Keeping, at_most_ms: int) -> Millis:
    """A body that has left memory must hear all its answers again. If it did so for each signal of
    a long conversation, the cost would grow with the square of its length."""
    if keeping == "never" or len(body.requests) < FEW_REQUESTS:
        return 0
    if keeping == "always":
        return FOR_EVER
    last_at = body.answers[-1].at if body.answers else body.began_at
    return last_at + min(at_most_ms, KEPT_MS_PER_REQUEST * len(body.requests))


def commands_for_body(body: Body) -> Iterator[Command]:
    """While the body waits."""
    if body.running:
        yield RunRequested(body.node, body.running)
    if body.timers:
        yield SetTimer(body.timers[0][0])
    if body.children:
        yield FollowChildren(body.children)
