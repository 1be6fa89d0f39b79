"""A workflow with the behaviour of its nodes, and the checks before it runs."""

from collections.abc import Collection, Iterable, Iterator

from ..engine.errors import Refusal
from ..engine.workflow import Node, NodeName, Workflow, reachable
from .builtin.evaluation import EVALUATION_TRIGGER
from .builtin.triggers import ERROR_TRIGGER, MANUAL_TRIGGERS, is_trigger
from .builtin.triggers.trigger import Trigger
from .builtin.web.listening import Listener, listener_of
from .catalog import class_for
from .expressions import needs_of
from .sdk.context import Context
from .sdk.errors import UnsupportedError
from .sdk.items import Outputs
from .sdk.node_type import Need, NodeType
from .sdk.parameters import Parameters
from .sdk.unfilled import UnfilledError
from .sdk.values import JsonObject


class _Unfilled(NodeType):
    """Stands for a node that cannot be built until one of its fields is filled in."""

    def __init__(self, node: Node, field: str) -> None:
        super().__init__(node)
        self._field = field

    def needs(self) -> Iterable[Need]:
        return [Need("field", self._field, blocks_start=True)]

    async def run(self, context: Context) -> Outputs:
        raise UnfilledError(self._field)


class _UnfilledTrigger(Trigger):
    """It never fires by itself, but it can be given its items by hand."""

    def __init__(self, node: Node, field: str) -> None:
        super().__init__(node)
        self._unfilled = _Unfilled(node, field)

    def listening_needs(self) -> Iterable[Need]:
        return self._unfilled.needs()


def behaviour_of(node: Node) -> NodeType:
    """Raises `UnsupportedError`, but not for a field that is still to be filled in."""
    try:
        return class_for(node)(node)
    except UnfilledError as error:
        return (_UnfilledTrigger if is_trigger(node) else _Unfilled)(node, error.field)


class Program:
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self._behaviours: dict[NodeName, NodeType] = {}
        self._needs: dict[tuple[NodeName, bool], list[Need]] = {}

    def behaviour(self, name: NodeName) -> NodeType:
        """Raises `UnsupportedError`."""
        if name not in self._behaviours:
            node = self.workflow.nodes[name]
            try:
                self._behaviours[name] = behaviour_of(node)
            except UnsupportedError:
                if not is_trigger(node):
                    raise
                self._behaviours[name] = Trigger(node)
        return self._behaviours[name]

    def listener(self, name: NodeName) -> Listener | None:
        """What takes the node's requests. None too if the node is gone, or cannot be built."""
        node = self.workflow.nodes.get(name)
        return None if node is None or self.problems([node]) else listener_of(self.behaviour(name))

    def parameters(self, name: NodeName) -> JsonObject:
        """The node's own, and the defaults of those that its behaviour reads."""
        node = self.workflow.nodes[name]
        defaults: JsonObject = {}
        for each in () if self.problems([node]) else vars(self.behaviour(name)).values():
            if isinstance(each, Parameters) and each.raw is node.parameters:
                defaults |= each.defaults()
        return defaults | node.parameters

    def triggers(self) -> list[Node]:
        nodes = self.workflow.nodes.values()
        return [node for node in nodes if is_trigger(node) and not node.disabled]

    def default_start(self, until: NodeName | None = None) -> NodeName:
        """The Manual Trigger, else the only trigger."""
        triggers = self.triggers()
        if until is not None:
            leading = {until, *self.workflow.ancestors(until)}
            triggers = [node for node in triggers if node.name in leading] or triggers
        manual = [node for node in triggers if node.type in MANUAL_TRIGGERS]
        others = [node for node in triggers if node.type not in (ERROR_TRIGGER, EVALUATION_TRIGGER)]
        candidates = manual[:1] or others or triggers
        if len(candidates) == 1:
            return candidates[0].name
        names = ", ".join(repr(node.name) for node in candidates)
        found = f"several triggers ({names})" if candidates else "no trigger"
        raise Refusal(f"the workflow has {found}: choose the first node with --start")

    def in_play(
        self, starts: Collection[NodeName], until: NodeName | None, pinned: Collection[NodeName]
    ) -> list[Node]:
        """The nodes whose behaviour a run from there may need."""
        workflow = self.workflow

        def is_live(name: NodeName) -> bool:
            return not workflow.nodes[name].disabled and name not in pinned

        def following(name: NodeName) -> list[NodeName]:
            unused = () if is_live(name) else workflow.sub_nodes(name)
            return [each for each in workflow.may_start(name) if each not in unused]

        names = reachable(starts, following)
        if until is not None:
            names &= reachable([until, *workflow.ancestors(until)], workflow.sub_nodes)
        return [node for name, node in workflow.nodes.items() if name in names and is_live(name)]

    def reachable_nodes(self, pinned: Collection[NodeName] = ()) -> list[Node]:
        """Those in play for any run. Without a trigger, any node may be given as the start."""
        starts = [node.name for node in self.triggers()] or list(self.workflow.nodes)
        return self.in_play(starts, None, pinned)

    def problems(self, nodes: Collection[Node], *, listening: bool = False) -> list[str]:
        """Any trigger can be given its items by hand. To fire by itself, its type must be known."""
        problems: list[str] = []
        for node in nodes:
            try:
                self.behaviour(node.name)
                if listening and is_trigger(node):
                    behaviour_of(node)
            except UnsupportedError as error:
                problems.append(f"node {node.name!r}: {error}")
        return problems

    def needs(
        self, nodes: Collection[Node], *, listening: bool = False
    ) -> Iterator[tuple[Node, Need]]:
        for node in nodes:
            if (key := (node.name, listening)) not in self._needs:
                self._needs[key] = self._needs_of(node, listening)
            for need in self._needs[key]:
                yield node, need

    def _needs_of(self, node: Node, listening: bool) -> list[Need]:
        needs = set(needs_of(node))
        if not self.problems([node]):
            behaviour = self.behaviour(node.name)
            needs.update(behaviour.needs())
            if listening and isinstance(behaviour, Trigger):
                needs.update(behaviour.listening_needs())
        return sorted(needs)
