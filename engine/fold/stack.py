"""What events do to the stack and the waiting area."""

from bisect import insort

from .. import events as e
from .. import reasons
from ..order.waiting import Slots
from ..state import DeferredInput, RunState, mark_name
from ..step import Job
from ..workflow import NodeName
from . import ranks
from .effects import effect


@effect
def enqueue(state: RunState, event: e.NodeEnqueued) -> None:
    rank = ranks.at_front(state) if event.end == "front" else ranks.at_back(state)
    job = Job(event.node, event.inputs, rank)
    match event.reason:
        case reasons.DepthFirst() | reasons.BreadthFirst():
            state.routed += 1
        case reasons.JoinComplete(slot):
            _unpark(state, event.node, slot)
            state.routed += 1
        case reasons.InputsNotReady():
            state.put_back = (event.node, len(state.tasks.get(event.node, ())))
        case reasons.AskedFor():
            job.asked = event.reason
            state.routed += 1
        case reasons.AwaitsAnswers():
            job.continues = True
            state.routed += 1
        case reasons.StartsRun():
            job.rank = (0,)
        case _:
            pass
    ranks.put_on_stack(state, job)


@effect
def end_branch(state: RunState, event: e.BranchEnded) -> None:
    state.routed += 1


@effect
def park(state: RunState, event: e.InputParked) -> None:
    if event.node not in state.waiting:
        state.waiting[event.node] = Slots(event.inputs)
        state.marks.setdefault(mark_name("join", event.node), ranks.of_feeding(state))
        state.waiting = ranks.in_order(state, "join", state.waiting)
    state.waiting[event.node].park(event.slot, event.input, event.fed)
    state.routed += 1


@effect
def defer_input(state: RunState, event: e.InputDeferred) -> None:
    rank, join_rank = ranks.of_feeding(state), ranks.at_front(state)
    deferred = DeferredInput(event.node, event.input, event.fed, rank, join_rank)
    if queue := _queue_of(state, event):
        insort(queue, deferred, key=lambda each: each.rank)
    else:
        state.deferred_inputs.append([deferred])
    state.routed += 1


@effect
def deliver_input(state: RunState, event: e.InputDelivered) -> None:
    """The next event parks the items or completes the join, as if their step had just fed them."""
    first = _queue_of(state, event).pop(0)
    state.deferred_inputs = [queue for queue in state.deferred_inputs if queue]
    state.origin, state.handing_on = first.join_rank, None
    if event.node not in state.waiting:
        state.marks[mark_name("join", event.node)] = first.rank


@effect
def defer_node(state: RunState, event: e.NodeDeferred) -> None:
    state.deferred[event.node] = event.reason


@effect
def clear_slot(state: RunState, event: e.WaitingReleased | e.SlotDropped) -> None:
    _unpark(state, event.node, event.slot)
    if not (state.steps or state.stack):
        state.step = state.pops + 1


@effect
def defer_release(state: RunState, event: e.ReleaseDeferred) -> None:
    state.step = state.pops + 1


def _queue_of(state: RunState, event: e.InputDeferred | e.InputDelivered) -> list[DeferredInput]:
    for queue in state.deferred_inputs:
        if (queue[0].node, queue[0].input) == (event.node, event.input):
            return queue
    return []


def _unpark(state: RunState, node: NodeName, slot: int) -> None:
    state.waiting[node].remove(slot)
    state.deferred.pop(node, None)
    if not state.waiting[node].by_number:
        del state.waiting[node]
        state.marks.pop(mark_name("join", node), None)
