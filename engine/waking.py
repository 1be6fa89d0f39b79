"""What ends a suspension. Whichever comes first does; the others find the step awake."""

from . import events as e
from .data import Millis
from .outcomes import ChildEnded, Wake
from .state import RunState


def after_waiting(suspended: e.RunSuspended, now: Millis) -> list[e.Event]:
    is_due = suspended.until is not None and suspended.until <= now
    return [e.RunResumed(suspended.node, "timer")] if is_due else []


def after_wake(state: RunState, wake: Wake) -> list[e.Event]:
    return [
        e.RunResumed(step.node, "operator", wake.items)
        for step, suspended in state.waits
        if step.last_number == wake.step and suspended.awaits != "child"
    ]


def after_child(state: RunState, ended: ChildEnded) -> list[e.Event]:
    """A child is started in the commit that suspends its parent, so it cannot end earlier."""
    for step, _ in state.waits:
        if (place := step.journal.awaited_child) and step.child == ended.child:
            finished = e.CallFinished(step.node, *place, ended.result, ended.reply)
            return [e.RunResumed(step.node, "child"), finished]
    return []
