"""Hands a task's outputs to the nodes that they are connected to, one connection at a time."""

from .. import events as e
from .. import reasons
from ..data import Input, Source, Task
from ..state import RunState
from ..workflow import Connection, NodeName, Workflow
from .chase import chase
from .outlook import Outlook
from .waiting import Slot, Slots, missing_from


def next_route(workflow: Workflow, state: RunState, task: Task) -> list[e.Event]:
    """Deals with the task's next connection. No events means that none is left."""
    # In v1 each node goes in front of the one before, so the top left one must come last.
    in_order = workflow.outgoing_from_bottom_right if workflow.order == "v1" else workflow.outgoing
    routes = in_order[task.node]
    if state.routed >= len(routes) or task.node == state.start.until:
        return []

    route = routes[state.routed]
    if not _carries(workflow, task, route):
        ended = reasons.OutputEmpty()
        return [e.BranchEnded(task.node, route.output, route.target, route.input, ended)]

    fed = Input(task.outputs[route.output], Source(task.node, route.output, task.run_index))
    if workflow.is_join(route.target):
        deferred = _deferral(workflow, state, route, fed)
        return deferred or feed_join(workflow, state, route.target, route.input, fed)
    if workflow.order == "v0":
        return [e.NodeEnqueued(route.target, "back", (fed,), reasons.BreadthFirst())]
    return [e.NodeEnqueued(route.target, "front", (fed,), _depth_first(workflow, state, route))]


def _carries(workflow: Workflow, task: Task, route: Connection) -> bool:
    if route.output >= len(task.outputs):
        return False
    # In v0 an empty output still feeds a second or later input.
    return task.outputs[route.output].count > 0 or (workflow.order == "v0" and route.input > 0)


def _depth_first(workflow: Workflow, state: RunState, route: Connection) -> reasons.DepthFirst:
    if not state.routed:
        return reasons.DepthFirst()
    if front := next((job for job in state.stack if job.rank > state.origin), None):
        this_run = (route.source, len(state.tasks[route.source]) - 1)
        sources = (fed.source for fed in front.inputs if fed.source)
        if any((source.node, source.run_index) == this_run for source in sources):
            nodes = workflow.nodes
            return reasons.DepthFirst(
                nodes[route.target].position, front.node, nodes[front.node].position
            )
    return reasons.DepthFirst()


def _deferral(workflow: Workflow, state: RunState, route: Connection, fed: Input) -> list[e.Event]:
    """A join pairs its inputs in the order in which they come, so that must be n8n's order."""
    if workflow.max_parallel == 1 and not (state.steps or state.deferred_inputs):
        return []
    outlook = Outlook.before(workflow, state, (*state.origin, state.routed))
    if feeders := outlook.feeders.get(route.target):
        reason = reasons.JoinMayBeFed(route.target, next(iter(feeders.values())))
        return [e.InputDeferred(route.target, route.input, fed, reason)]
    return []


def feed_join(
    workflow: Workflow, state: RunState, join: NodeName, index: int, fed: Input
) -> list[e.Event]:
    slots = state.waiting.get(join)
    number = _slot_for(slots, index) if slots else 0
    unfed: Slot = [None] * len(workflow.incoming[join])
    slot = list(slots.by_number.get(number, unfed)) if slots else unfed
    slot[index] = fed

    missing = missing_from(slot)
    if not missing:
        end = "front" if workflow.order == "v1" else "back"
        inputs = tuple(each for each in slot if each)
        return [e.NodeEnqueued(join, end, inputs, reasons.JoinComplete(number, index))]

    parked = e.InputParked(join, number, index, len(slot), fed, reasons.InputsMissing(missing))
    if workflow.order == "v0" and slots is None:
        return [parked, *chase(workflow, state, join, fed)]
    return [parked]


def _slot_for(slots: Slots, index: int) -> int:
    if slots.lacking[index]:
        return slots.lacking[index][0]
    # n8n takes the count even when it names a slot in use, and so loses the items parked there.
    count = len(slots.numbers)
    return slots.numbers[-1] + 1 if count in slots.by_number else count
