"""How the rehearsed workflow's nodes relate to those of a recorded version."""

from functools import cache

from msgspec import structs

from ...engine.workflow import Footprint, Node, NodeName, Workflow, reachable
from ...nodes.footprints import footprint_of
from ...nodes.program import Program
from ..deploy.changes import renames_between


class Versions:
    """One serves all the runs of that version."""

    def __init__(self, old: Program, new: Program) -> None:
        self._old, self._new = old, new
        self._renames = renames_between(old.workflow, new.workflow)
        self.is_unchanged = cache(self._is_unchanged)
        self.nodes_read = cache(self._nodes_read)
        self.reads_surroundings = cache(self._reads_surroundings)

    def now_named(self, node: NodeName) -> NodeName:
        return self._renames.get(node, node)

    def other_credentials(self, node: NodeName) -> list[str]:
        """The names of those that it or its sub-nodes now use, and did not."""
        old = _credentials(self._old.workflow, node)
        new = _credentials(self._new.workflow, self.now_named(node))
        return sorted(new[each] for each in new.keys() - old.keys())

    def _is_unchanged(self, node: NodeName) -> bool:
        """It and its sub-nodes are as they were, and the nodes that it reads keep their names."""
        old, new, name = self._old.workflow, self._new.workflow, self.now_named(node)
        if name not in new.nodes or _work_of(old.nodes[node]) != _work_of(new.nodes[name]):
            return False
        attached = [(each.kind, each.source) for each in old.attachments.get(node, ())]
        return (
            attached == [(each.kind, each.source) for each in new.attachments.get(name, ())]
            and all(self.is_unchanged(source) for _, source in attached)
            and self.nodes_read(node) <= new.nodes.keys()
        )

    def _nodes_read(self, node: NodeName) -> set[NodeName]:
        """By its expressions and its code, and by those of its sub-nodes."""
        old = self._old.workflow
        parts = [footprint_of(self._old, old.nodes[each]) for each in _with_sub_nodes(old, node)]
        if any(part.reads_any_node for part in parts):
            return {*old.nodes}
        return {name for part in parts for name in part.reads}

    def _reads_surroundings(self, node: NodeName) -> bool:
        """It needs something that the operator supplies, and that may have changed since."""
        old = self._old.workflow
        needs = self._old.needs([old.nodes[each] for each in _with_sub_nodes(old, node)])
        return any(need.kind in ("permission", "module", "variable") for _, need in needs)


def _with_sub_nodes(workflow: Workflow, node: NodeName) -> set[NodeName]:
    return reachable([node], workflow.sub_nodes)


def _work_of(node: Node) -> Node:
    return structs.replace(node, name="", position=(0, 0), id=None, footprint=Footprint())


def _credentials(workflow: Workflow, node: NodeName) -> dict[str, str]:
    nodes = (workflow.nodes[each] for each in _with_sub_nodes(workflow, node))
    return {ref.id or ref.name: ref.name for each in nodes for ref in each.credentials.values()}
