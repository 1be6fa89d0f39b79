"""v0 only: when a join begins to wait, starts the nodes that its other inputs depend on."""

from collections.abc import Iterator

from .. import events as e
from .. import reasons
from ..data import ONE_EMPTY_ITEM, Input
from ..state import RunState
from ..workflow import NodeName, Workflow


def chase(workflow: Workflow, state: RunState, join: NodeName, fed: Input) -> Iterator[e.Event]:
    """`fed` is what has just been parked at the join."""
    assert fed.source is not None
    parent, run_index = fed.source.node, fed.source.run_index
    siblings = set(workflow.children(parent))
    on_stack = {job.node for job in state.pending}

    def is_starved(node: NodeName) -> bool:
        """Nothing reached its first input in the round in which the parent ran."""
        for feed in next(iter(workflow.incoming[node]), ()):
            tasks = state.tasks.get(feed.source, ())
            if run_index < len(tasks) and tasks[run_index].output(feed.output).count:
                return False
        return True

    def furthest_unrun(feeder: NodeName) -> NodeName | None:
        """None if items are on their way to the feeder anyway."""
        furthest = feeder
        for ancestor in _ancestors_in_order(workflow, feeder):
            if ancestor in siblings or ancestor in on_stack:
                return None
            if ancestor in state.tasks:
                break
            furthest = ancestor
        return furthest

    for index, feeds in enumerate(workflow.incoming[join]):
        for feeder in (feed.source for feed in feeds):
            if feeder in state.tasks or feeder in on_stack:
                continue
            if feeder in siblings and not is_starved(feeder):
                continue
            node = furthest_unrun(feeder)
            if node is None or not is_starved(node):
                continue
            if not fed.items.count and parent in workflow.ancestors(node):
                continue
            on_stack.add(node)
            inputs = (Input(ONE_EMPTY_ITEM, fed.source),)
            yield e.NodeEnqueued(node, "back", inputs, reasons.AncestorChased(join, index))


def _ancestors_in_order(workflow: Workflow, node: NodeName) -> list[NodeName]:
    """Depth first, each ancestor at the last place at which the walk meets it.

    A node's list is worked out once, on the first path that reaches it. In a loop that makes the
    order depend on the path, as it does in n8n.
    """
    lists: dict[NodeName, list[NodeName]] = {}
    path = {node: iter(workflow.parents(node))}
    while path:
        child = next(reversed(path))
        unlisted = next((p for p in path[child] if p not in path and p not in lists), None)
        if unlisted is not None:
            path[unlisted] = iter(workflow.parents(unlisted))
            continue
        parents = [parent for parent in workflow.parents(child) if parent not in path]
        met = [each for parent in parents for each in (parent, *lists[parent])]
        lists[child] = list(dict.fromkeys(reversed(met)))[::-1]
        del path[child]
    return lists[node]
