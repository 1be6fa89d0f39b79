"""What ends a suspension. Whichever comes first does; the others find the step awake."""

from . import events as e
from .data import NO_ITEMS, Batch, Millis
from .outcomes import ChildEnded, Wake
from .state import RunState
from .step import Step


def resume(
    state: RunState,
    step: Step,
    by: e.Waker,
    now: Millis,
    items: Batch | None = None,
    callback: str | None = None,
    operator: str | None = None,
) -> list[e.Event]:
    """A wait that a body has requested has no node to go on in, so it ends with what woke it."""
    resumed = e.RunResumed(step.node, by, items, callback, operator, step=step.id)
    if not (step.id and state.body and state.body.requests[step.request].is_wait):
        return [resumed]
    run_index, took_ms = len(state.tasks.get(step.node, ())), max(0, now - step.started_at)
    outputs = (items or NO_ITEMS,)
    return [resumed, e.TaskRecorded(step.node, run_index, (), outputs, took_ms, step=step.id)]


def after_waiting(state: RunState, step: Step, now: Millis) -> list[e.Event]:
    return resume(state, step, "timer", now) if step.timer is not None and step.timer <= now else []


def after_wake(state: RunState, wake: Wake, now: Millis) -> list[e.Event]:
    in_graph = (step for step in state.active if step.last_number == wake.step)
    step = state.find_step(wake.step) or next(in_graph, None)
    if step is None or step.suspended is None or step.suspended.awaits == "child":
        return []
    return resume(state, step, "operator", now, wake.items, operator=wake.by)


def after_child(state: RunState, ended: ChildEnded) -> list[e.Event]:
    """A child is started in the commit that suspends its parent, so it cannot end earlier."""
    requested = state.body and state.body.children.get(ended.child)
    for step in [state.step_with(requested)] if requested else state.active:
        if step.suspended and (place := step.journal.awaited_child) and step.child == ended.child:
            finished = e.CallFinished(step.node, *place, ended.result, ended.reply, step=step.id)
            return [e.RunResumed(step.node, "child", step=step.id), finished]
    return []
