"""Tells which step an event belongs to.

The log stores with each event how many steps had begun by then. While one step is open at a time,
that is the event's own step. Where branches run in parallel, the event may be of an earlier one.
"""

from collections.abc import Iterator

from msgspec import structs

from ..engine import events as e
from ..engine import reasons as r
from ..engine.data import Input
from ..engine.lifecycle import STEP_EVENTS
from ..engine.state import RunState
from ..engine.workflow import NodeName
from ..runs.run import StoredRun


def history(run: StoredRun, until_step: int | None = None) -> Iterator[e.Entry]:
    """As `StoredRun.unfold`, but each entry has the step that it belongs to."""
    for entry, link in run.unseen(until_step):
        step = step_of(run.state, entry.event)
        run.apply(entry, link)
        yield entry if step is None else structs.replace(entry, step=step)


def is_over(state: RunState, step: int) -> bool:
    """Whether no more events can belong to it, given that the last one did not."""
    in_hand = [each.last_number for each in state.steps.values()]
    in_hand += [step] if state.find_step(step) else []
    in_hand += [state.handing_on.step] if state.handing_on else []
    return state.step > step and step not in in_hand and not state.deferred_inputs


def step_of(state: RunState, event: e.Event) -> int | None:
    """`state` is that before the event. None stands for the latest step."""
    match event:
        case e.StepEvent(step=number) | e.RunHeld(reason=r.CallsInDoubt(step=number)) if number:
            return number
        case e.NodePopped() | e.NodeEnqueued(reason=r.Released() | r.InputsNotReady()):
            return None
        case (
            e.NodeEnqueued(reason=r.AskedFor(by=node))
            | e.NodeEnqueued(node=node, reason=r.AwaitsAnswers())
            | e.RunHeld(reason=r.CallsInDoubt(node=str(node)) | r.RequestChanged(node=str(node)))
        ):
            return _open_step(state, node)
        case e.NodeEnqueued(reason=r.JoinComplete(last_input=last)):
            return _giving_step(state, event.inputs[last])
        case e.InputParked() | e.InputDeferred():
            return _giving_step(state, event.fed)
        case e.InputDelivered():
            first = state.next_input_of(event.node)
            return first and _giving_step(state, first.fed)
        case e.NodeEnqueued() | e.BranchEnded():
            return state.handing_on and state.handing_on.step
        case _:
            is_of_a_step = type(event) in STEP_EVENTS
            return _open_step(state, getattr(event, "node", "")) if is_of_a_step else None


def _open_step(state: RunState, node: NodeName) -> int | None:
    step = state.steps.get(node)
    return step and step.last_number


def _giving_step(state: RunState, fed: Input) -> int | None:
    if fed.source is None:
        return None
    tasks = state.tasks.get(fed.source.node, ())
    return tasks[fed.source.run_index].step if fed.source.run_index < len(tasks) else None
