"""Follows an item back, link by link, to the item of an earlier node that it was made from."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

from ...engine.data import Batch, Source, Task
from ...engine.workflow import NodeName
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import Item


class History(Protocol):
    """What lineage reads of a run."""

    @property
    def payloads(self) -> Payloads: ...

    def tasks(self, node: NodeName) -> Sequence[Task]: ...

    def pinned(self, node: NodeName) -> Batch | None: ...


class Place(Struct, frozen=True, gc=False):
    """One item of one output."""

    source: Source
    position: int


Way = Literal["none recorded", "no path", "several matches", "pinned", "bad index", "not yet run"]

_EXPLANATIONS: dict[Way, str] = {
    "none recorded": '"{node}" did not record which input item its item was made from',
    "no path": 'no path leads back to it from "{node}"',
    "several matches": '"{node}" made its item from several of its items',
    "pinned": '"{node}" is pinned, and its data does not say which input it was made from',
    "bad index": 'a link names an item that "{node}" does not have',
    "not yet run": '"{node}" has not run yet',
}


class Break(Struct, frozen=True, gc=False):
    """Which way a lineage broke, and at which node."""

    way: Way
    node: NodeName
    quiet: bool = False
    """The trail just ends, as for an item from a Merge's other input. As in n8n, that leaves an
    expression undefined, and fails only Code."""

    def error(self, target: NodeName) -> NodeError:
        cause = _EXPLANATIONS[self.way].format(node=self.node)
        return NodeError(
            f'Cannot tell which item of "{target}" is meant: {cause}',
            details={"lineage": self.way, "node": self.node},
        )


Traced = dict[Place, Place | Break]
"""Where each item led, for one target. Tasks never change, so it holds for the whole run."""


def batch_at(history: History, source: Source) -> Batch:
    return history.tasks(source.node)[source.run_index].output(source.output)


def item_at(history: History, place: Place) -> Item:
    return history.payloads.items(batch_at(history, place.source))[place.position]


def parents(history: History, place: Place) -> list[Place] | Break:
    """The items from which that one was made."""
    node = place.source.node
    inputs = history.tasks(node)[place.source.run_index].inputs
    links = item_at(history, place).links
    if not links:
        return Break("none recorded" if history.pinned(node) is None else "pinned", node)
    links = [link for link in links if 0 <= link.input < len(inputs)]
    places = [
        Place(source, link.item)
        for link in links
        if (source := link.source or inputs[link.input].source)
    ]
    if places:
        return places
    return Break("no path", node, quiet=not links or not any(fed.source for fed in inputs))


def trace(
    history: History, start: Place, target: NodeName, traced: Traced | None = None
) -> Place | Break:
    """The target's item from which `start` descends. Each item on the way is visited once."""
    traced = {} if traced is None else traced
    stack: list[tuple[Place, list[Place] | None]] = [(start, None)]
    while stack:
        place, above = stack.pop()
        if above is not None:
            traced[place] = _agree(place, [traced[each] for each in above])
        elif place not in traced:
            parents = _trace_back(history, place, target)
            if isinstance(parents, list):
                stack.append((place, parents))
                stack.extend((each, None) for each in parents)
            else:
                traced[place] = parents
    return traced[start]


def _trace_back(history: History, place: Place, target: NodeName) -> Place | Break | list[Place]:
    source = place.source
    if source.run_index >= len(history.tasks(source.node)):
        return Break("not yet run", source.node)
    if not 0 <= place.position < batch_at(history, source).count:
        return Break("bad index", source.node, quiet=source.node != target or place.position < 0)
    return place if source.node == target else parents(history, place)


def _agree(place: Place, ends: list[Place | Break]) -> Place | Break:
    """As in n8n, links that lead nowhere do not count while another leads to the target."""
    found = {end for end in ends if isinstance(end, Place)}
    if len(found) > 1:
        return Break("several matches", place.source.node)
    return found.pop() if found else ends[0]
