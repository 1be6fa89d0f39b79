"""A workflow as the scheduling rules see it. This is the form that is stored with a run."""

from collections.abc import Callable, Iterable, Set
from functools import cached_property
from typing import Any, Literal, TypeVar

from msgspec import Struct

from .errors import Refusal, did_you_mean

NodeName = str
Vertex = TypeVar("Vertex")
OnError = Literal["stopWorkflow", "continueRegularOutput", "continueErrorOutput"]

MAX_PARALLEL = 100
MAX_TRIES = 10_000
MAX_BACKOFF = 1000
MAX_PAUSE_MS = 86_400_000


class Ports(Struct, frozen=True, omit_defaults=True):
    """What the rules need to know of a node's type. The error output is not counted."""

    inputs: int = 1
    outputs: int = 1
    required: int | tuple[int, ...] | None = None
    """How many inputs, or which ones, a join must have before the sweep may release it."""
    hears_cancel: bool = False
    """It is a body that may have to clean up, so a cancel does not end its run at once."""


class Footprint(Struct, frozen=True, omit_defaults=True):
    """What a node depends on or changes, besides its own items. See `order/parallel.py`."""

    reads: tuple[NodeName, ...] = ()
    reads_any_node: bool = False
    """It names a node in a way that is only known when it runs."""
    reads_state: tuple[str, ...] = ()
    """Shared state, by a name such as "static data"."""
    changes_state: tuple[str, ...] = ()
    reads_link: bool = False
    """It may read the run's resume URL."""
    waits_for_callback: bool = False
    has_own_caller: bool = False
    """The nodes after it reply to whoever has ended its wait, and not to an earlier caller."""
    may_end_branch: bool = False
    """It may record no task."""


class Retry(Struct, frozen=True, omit_defaults=True):
    tries: int
    pause_ms: int
    backoff: float = 1
    """Each pause is so many times as long as the one before."""
    max_pause_ms: int = MAX_PAUSE_MS
    jitter: float = 0
    """A pause is longer by a random share of itself, up to this."""


class CredentialRef(Struct, frozen=True, omit_defaults=True):
    id: str | None = None
    name: str = ""


class Node(Struct, frozen=True, omit_defaults=True):
    name: NodeName
    type: str
    version: float = 1
    position: tuple[float, float] = (0, 0)
    parameters: dict[str, Any] = {}
    credentials: dict[str, CredentialRef] = {}
    """By credential type."""
    ports: Ports = Ports()
    id: str | None = None
    webhook_id: str | None = None
    disabled: bool = False
    always_output_data: bool = False
    execute_once: bool = False
    on_error: OnError = "stopWorkflow"
    retry: Retry | None = None
    footprint: Footprint = Footprint()
    """It is only worked out for a workflow whose branches may run in parallel."""

    @property
    def continues_on_error(self) -> bool:
        return self.on_error != "stopWorkflow"


class Connection(Struct, frozen=True, omit_defaults=True):
    source: NodeName
    output: int
    target: NodeName
    input: int
    kind: str = "main"


CanvasNotes = tuple[dict[str, Any], ...]
"""What a file's list of nodes has for people only, as it is written there: each sticky note, and
with a node's name, its own note and whatever else of it no rule reads."""


class StickyNote(Struct, frozen=True):
    """Words on the canvas. No rule reads them, and they are no part of a `Workflow`."""

    text: str
    position: tuple[float, float]
    width: float
    height: float
    color: int
    """One of n8n's seven, counted from 1."""


class Workflow(Struct, frozen=True, omit_defaults=True, dict=True):
    id: str
    name: str
    nodes: dict[NodeName, Node]
    connections: tuple[Connection, ...]
    """In the file's order, which breaks ties between siblings."""
    order: Literal["v0", "v1"] = "v0"
    timezone: str | None = None
    timeout_ms: int | None = None
    max_concurrent_runs: int | None = None
    max_parallel: int = 1
    holds_calls_in_doubt: bool = False
    active: bool = True
    settings: dict[str, Any] = {}
    """The file's `settings`, for those that no scheduling rule reads."""

    @cached_property
    def outgoing(self) -> dict[NodeName, list[Connection]]:
        """Each node's main connections, output by output."""
        outgoing: dict[NodeName, list[Connection]] = {name: [] for name in self.nodes}
        for connection in self.connections:
            if connection.kind == "main":
                outgoing[connection.source].append(connection)
        return outgoing

    @cached_property
    def incoming(self) -> dict[NodeName, list[list[Connection]]]:
        """Each node's main connections by input, up to its highest connected input."""
        incoming: dict[NodeName, list[list[Connection]]] = {name: [] for name in self.nodes}
        for connection in self.connections:
            if connection.kind == "main":
                inputs = incoming[connection.target]
                inputs.extend([] for _ in range(len(inputs), connection.input + 1))
                inputs[connection.input].append(connection)
        return incoming

    @cached_property
    def outgoing_from_bottom_right(self) -> dict[NodeName, list[Connection]]:
        """`outgoing`, by where the targets are on the canvas: lowest first, then rightmost."""

        def place(connection: Connection) -> tuple[float, float]:
            x, y = self.nodes[connection.target].position
            return -y, -x

        return {name: sorted(routes, key=place) for name, routes in self.outgoing.items()}

    def ancestors(self, node: NodeName) -> Set[NodeName]:
        """The nodes whose items can reach it. A node in a loop is among its own."""
        if node not in self._ancestors:
            self._ancestors[node] = reachable(self.parents(node), self.parents)
        return self._ancestors[node]

    @cached_property
    def _ancestors(self) -> dict[NodeName, set[NodeName]]:
        return {}

    def node_named(self, name: str) -> Node:
        """For a name that a user has typed."""
        if name not in self.nodes:
            raise Refusal(f"there is no node named {name!r}{did_you_mean(name, self.nodes)}")
        return self.nodes[name]

    def sub_nodes(self, node: NodeName, kind: str | None = None) -> list[NodeName]:
        """The models, tools and so on that are attached to it, or those of one kind."""
        attached = self.attachments.get(node, ())
        return [each.source for each in attached if kind in (None, each.kind)]

    def roots(self, node: NodeName) -> list[NodeName]:
        """The nodes to which it is attached."""
        attachments = self.attachments.items()
        return [root for root, links in attachments if any(each.source == node for each in links)]

    @cached_property
    def attachments(self) -> dict[NodeName, list[Connection]]:
        attachments: dict[NodeName, list[Connection]] = {}
        for connection in sorted(self.connections, key=lambda each: each.input):
            if connection.kind != "main":
                attachments.setdefault(connection.target, []).append(connection)
        return attachments

    def steps_of(self, node: NodeName) -> tuple[NodeName, ...]:
        """The node, and the tools that it may ask for, which run as steps of their own."""
        return self._with_sub_nodes(node)[0]

    def footprint_of(self, node: NodeName) -> Footprint:
        """With what its sub-nodes read and share."""
        return self._with_sub_nodes(node)[1]

    def _with_sub_nodes(self, node: NodeName) -> tuple[tuple[NodeName, ...], Footprint]:
        if node not in self._wholes:
            tools = reachable([node], lambda each: self.sub_nodes(each, "ai_tool")) - {node}
            parts = [self.nodes[each].footprint for each in reachable([node], self.sub_nodes)]
            whole = Footprint(
                tuple(sorted({name for part in parts for name in part.reads})),
                any(part.reads_any_node for part in parts),
                tuple(sorted({what for part in parts for what in part.reads_state})),
                tuple(sorted({what for part in parts for what in part.changes_state})),
                any(part.reads_link for part in parts),
            )
            self._wholes[node] = (node, *sorted(tools)), whole
        return self._wholes[node]

    @cached_property
    def _wholes(self) -> dict[NodeName, tuple[tuple[NodeName, ...], Footprint]]:
        return {}

    def may_start(self, node: NodeName) -> list[NodeName]:
        """The nodes that can run because this one does, or begins to wait."""
        chased = self.parents(node) if self.order == "v0" and self.is_join(node) else []
        ancestors = reachable(chased, self.parents)
        return [*self.children(node), *self.sub_nodes(node), *sorted(ancestors)]

    def is_join(self, node: NodeName) -> bool:
        return len(self.incoming[node]) > 1

    def parents(self, node: NodeName) -> list[NodeName]:
        return [connection.source for feeds in self.incoming[node] for connection in feeds]

    def children(self, node: NodeName) -> list[NodeName]:
        return [connection.target for connection in self.outgoing[node]]


def reachable(
    first: Iterable[Vertex], following: Callable[[Vertex], Iterable[Vertex]]
) -> set[Vertex]:
    """Those nodes, and all to which `following` leads from them."""
    found = set(first)
    frontier = list(found)
    while frontier:
        fresh = set(following(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    return found
