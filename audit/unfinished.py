"""Puts into words what a run has in hand: its open steps, and what waits its turn."""

from collections.abc import Iterator

from ..engine.lifecycle import Phase
from ..engine.state import Step
from ..runs.run import Run
from .phrases import inputs_named
from .reasons import why_deferred
from .words import ending_of, items_fed, until_what


def is_parallel(run: Run) -> bool:
    """Several steps can also be left open by a move to a workflow that allows only one."""
    return run.workflow.max_parallel > 1 or len(run.state.active) > 1


def doing(run: Run, step: Step, at: str = "") -> str:
    """It follows the node's name. `at` is where to say when, such as " at step 4"."""
    state = run.state
    if step.phase is Phase.ASKING:
        return f"stepped aside{at} for the nodes that it asked for"
    if step.result and step.phase is Phase.DONE:
        then = "the run ended before its turn came" if state.finished else "that waits its turn"
        return ending_of(run, step.result, f"{at}, but {then}")
    if step.result:
        return ending_of(run, step.result, at)
    if state.finished:
        was = "waiting" if step.phase is Phase.SUSPENDED else "running"
        return f"was still {was}{at} when the run ended"
    if step.suspended:
        return f"is waiting{at} {until_what(step.suspended, run.timezone)}"
    if state.held:
        return f"is held{at}"
    return f"is pausing{at} before its next try" if step.retry_at else f"is running{at}"


def branches_of(run: Run, *, with_waits: bool = True) -> Iterator[str]:
    """A line for each, unless the run takes one step at a time, when the stack says it all."""
    state = run.state
    if not is_parallel(run):
        return
    for step in state.active:
        has_ended_run = step.result and step.phase is not Phase.DONE
        if not has_ended_run and (with_waits or not step.suspended):
            yield f"{step.node} {doing(run, step, f' at step {step.last_number}')}"
    if state.finished:
        return
    for node, reason in state.deferred.items():
        yield f"{node} waits its turn: {why_deferred(node, reason)}"
    for each in state.deferred_inputs:
        port = inputs_named([each.input])
        yield f"{each.node} has {items_fed(each.fed)} at {port}, ahead of their turn"
