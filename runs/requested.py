"""A workflow as readers see it, with the steps that its bodies have requested as nodes."""

from collections.abc import Mapping

from msgspec import structs

from ..engine.events import RequestKind
from ..engine.workflow import Connection, Node, NodeName, Workflow
from ..nodes.builtin.functions import REQUESTED

ATTACHMENT = "request"
"""The kind of the connection from such a node to its body."""

_PER_ROW, _WIDTH, _HEIGHT = 5, 180, 200
_WIDER_BY = 128
"""A node with others attached is drawn wider, so those to its right make room."""


def requested_node(name: NodeName, kind: RequestKind, at: tuple[float, float] = (0, 0)) -> Node:
    return Node(name, REQUESTED[kind], position=at, on_error="continueRegularOutput")


def with_requested(
    workflow: Workflow, requested: Mapping[NodeName, tuple[NodeName, RequestKind]]
) -> Workflow:
    """They are placed in rows below all others, in the order in which they were first asked for."""
    nodes, connections = dict(workflow.nodes), list(workflow.connections)
    edges = [nodes[by].position[0] for by in {by for by, _ in requested.values()} if by in nodes]
    for name, node in workflow.nodes.items():
        x, y = node.position
        shift = _WIDER_BY * sum(edge < x for edge in edges)
        nodes[name] = structs.replace(node, position=(x + shift, y))
    top = max(node.position[1] for node in nodes.values()) + _HEIGHT
    for index, (name, (by, kind)) in enumerate(requested.items()):
        row, column = divmod(index, _PER_ROW)
        node = requested_node(name, kind, (column * _WIDTH, top + row * _HEIGHT))
        if nodes.setdefault(name, node) is node and by in nodes:  # a move may have changed either
            connections.append(Connection(name, 0, by, 0, ATTACHMENT))
    return structs.replace(workflow, nodes=nodes, connections=tuple(connections))
