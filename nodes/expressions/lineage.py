"""Follows an item back, link by link, to the item of an earlier node that it was made from."""

from array import array
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from ...engine.data import Batch, Source, Task
from ...engine.workflow import NodeName
from ..item_parts import Parts
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.items import Item, Link

STEPS_PER_SHORTCUT = 32
"""An item's end is remembered only if it took so many steps to find. So shortcuts take little
memory, and yet no round of a loop walks back through all the others."""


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


End = Place | Break
Paired = int | list[Link] | None


def batch_at(history: History, source: Source) -> Batch:
    return history.tasks(source.node)[source.run_index].output(source.output)


def item_at(history: History, place: Place) -> Item:
    return history.payloads.items(batch_at(history, place.source))[place.position]


def parents(history: History, place: Place) -> list[Place] | Break:
    """The items from which that one was made."""
    return _parents(history, place.source, item_at(history, place).paired)


def _parents(history: History, made_by: Source, paired: Paired) -> list[Place] | Break:
    node = made_by.node
    inputs = history.tasks(node)[made_by.run_index].inputs
    links = [Link(paired)] if isinstance(paired, int) else paired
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


class _Linked(Struct, gc=False):
    """An item, of which all else is skipped."""

    paired: Paired = None


_decode_linked = msgspec.json.Decoder(list[_Linked]).decode


class _Output:
    """The links of one output, read a part at a time."""

    __slots__ = ("count", "fed_by", "links", "parts", "shortcuts", "source")

    def __init__(self, history: History, source: Source) -> None:
        task = history.tasks(source.node)[source.run_index]
        batch = task.output(source.output)
        self.source = source
        self.count = batch.count
        self.fed_by = task.inputs[0].source if task.inputs else None
        self.parts = Parts(history.payloads.parts(batch))
        self.links: dict[int, Sequence[Paired]] = {}
        self.shortcuts: dict[tuple[NodeName, int], End] = {}


class _Fork(NamedTuple):
    """An item with several links, whose ends are being found."""

    output: _Output
    position: int
    parents: Iterator[Place]
    ends: list[End]
    """The first of all, and then any others that are different places."""
    way_here: list[tuple[_Output, int]]
    steps_before: int


class Lineage:
    """What has been read of one run's links. Tasks never change, so it holds for the whole run."""

    def __init__(self) -> None:
        self._outputs: dict[Source, _Output] = {}
        self.size = 0
        """Roughly, in bytes of memory."""

    def parts(self, history: History, source: Source) -> Parts:
        return (self._outputs.get(source) or self._open(history, source)).parts

    def trace(self, history: History, start: Place, target: NodeName) -> End:
        """The target's item from which `start` descends."""
        forks: list[_Fork] = []
        place, steps = start, 0
        while True:
            way: list[tuple[_Output, int]] = []
            end = self._follow(history, place, target, way)
            steps += len(way) + 1
            if isinstance(end, list):
                forks.append(_Fork(*way.pop(), iter(end[1:]), [], way, steps))
                steps += len(end)  # listing them is work too, even if few are then followed
                place = end[0]
                continue
            self._remember_way(way, target, end)
            while True:
                if not forks:
                    return end
                if parent := _next_parent(forks[-1], end):
                    place = parent
                    break
                fork = forks.pop()
                end = _agreed(fork)
                if steps - fork.steps_before >= STEPS_PER_SHORTCUT:
                    self._remember(fork.output, fork.position, target, end)
                self._remember_way(fork.way_here, target, end)

    def _follow(
        self, history: History, start: Place, target: NodeName, way: list[tuple[_Output, int]]
    ) -> End | list[Place]:
        """Adds to the way for as long as each item has one parent. It may end at several."""
        source, position, outputs = start.source, start.position, self._outputs
        while True:
            if (output := outputs.get(source)) is None:
                if source.run_index >= len(history.tasks(source.node)):
                    return Break("not yet run", source.node)
                output = self._open(history, source)
            if not 0 <= position < output.count:
                return Break("bad index", source.node, quiet=source.node != target or position < 0)
            if source.node == target:
                return Place(source, position)
            if output.shortcuts and (end := output.shortcuts.get((target, position))):
                return end
            way.append((output, position))
            number = output.parts.number_of(position)
            links = output.links.get(number) or self._read(history, output, number)
            paired = links[position - output.parts.starts[number]]
            if type(paired) is int and output.fed_by:
                source, position = output.fed_by, paired
                continue
            found = _parents(history, source, paired)
            if isinstance(found, Break) or len(found) > 1:
                return found
            source, position = found[0].source, found[0].position

    def _open(self, history: History, source: Source) -> _Output:
        output = self._outputs[source] = _Output(history, source)
        self.size += 1000 + 200 * len(output.parts.batches)
        return output

    def _read(self, history: History, output: _Output, number: int) -> Sequence[Paired]:
        part = output.parts.batches[number]
        links: Sequence[Paired] = [None] * part.count
        if part.payload:
            links = [item.paired for item in _decode_linked(history.payloads.read(part.payload))]
        try:
            links = array("i", links)  # pyright: ignore[reportArgumentType, reportAssignmentType, reportCallIssue]
            self.size += 4 * part.count
        except (TypeError, OverflowError):
            self.size += sum(
                80 + 80 * len(each) if isinstance(each, list) else 40 for each in links
            )
        output.links[number] = links
        return links

    def _remember_way(self, way: list[tuple[_Output, int]], target: NodeName, end: End) -> None:
        for step in range(0, len(way) - STEPS_PER_SHORTCUT + 1, STEPS_PER_SHORTCUT):
            self._remember(*way[step], target, end)

    def _remember(self, output: _Output, position: int, target: NodeName, end: End) -> None:
        output.shortcuts[target, position] = end
        self.size += 200


def _next_parent(fork: _Fork, end: End) -> Place | None:
    """Takes the end of the last parent. Once two places are found, the others cannot matter."""
    if not fork.ends or (isinstance(end, Place) and end not in fork.ends):
        fork.ends.append(end)
    return None if len(_places(fork)) > 1 else next(fork.parents, None)


def _places(fork: _Fork) -> list[Place]:
    return [end for end in fork.ends if isinstance(end, Place)]


def _agreed(fork: _Fork) -> End:
    """As in n8n, links that lead nowhere do not count while another leads to the target."""
    if len(places := _places(fork)) > 1:
        return Break("several matches", fork.output.source.node)
    return places[0] if places else fork.ends[0]
