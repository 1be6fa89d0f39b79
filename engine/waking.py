"""What ends a suspension. Whichever comes first does; the others find the run awake."""

from . import events as e
from .callbacks import delivery
from .data import Millis
from .outcomes import ChildEnded, Suspend, Wake
from .state import RunState


def after_suspending(state: RunState, suspend: Suspend) -> list[e.Event]:
    """A callback that was kept is delivered in the same move, since no timer would bring it."""
    node = state.active.job.node
    suspended = e.RunSuspended(node, suspend.until, suspend.awaits, suspend.details)
    for callback in state.link.kept.values() if suspend.awaits == "callback" else ():
        if node in callback.nodes:
            return [suspended, delivery(suspended, callback)]
    return [suspended]


def after_waiting(suspended: e.RunSuspended, now: Millis) -> list[e.Event]:
    is_due = suspended.until is not None and suspended.until <= now
    return [e.RunResumed(suspended.node, "timer")] if is_due else []


def after_wake(state: RunState, wake: Wake) -> list[e.Event]:
    suspended = state.suspended
    if suspended is None or suspended.awaits == "child" or state.step != wake.step:
        return []
    return [e.RunResumed(suspended.node, "operator", wake.items)]


def after_child(state: RunState, ended: ChildEnded) -> list[e.Event]:
    """A child is started in the commit that suspends its parent, so it cannot end earlier."""
    step = state.current
    if step is None or step.journal.awaited_child is None or step.child != ended.child:
        return []
    node = step.job.node
    finished = e.CallFinished(node, *step.journal.awaited_child, ended.result, ended.reply)
    return [e.RunResumed(node, "child"), finished]
