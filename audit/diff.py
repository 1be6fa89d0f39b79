"""The first step at which two runs part. Their salts differ, so it compares data, not digests.

Where branches run in parallel, the order of steps is up to chance. Then each node's steps are
compared with its steps in the other run, whenever those were taken. The same goes for a body that
has several steps open at once, whose requests are paired by their arguments where that can be done.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from hashlib import sha256
from itertools import zip_longest
from math import inf
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct

from ..engine.data import Batch
from ..engine.workflow import NodeName
from ..nodes.sdk.items import File, Item
from ..nodes.sdk.values import is_object
from ..runs.run import StoredRun
from ..store.log_format import DIGEST_LENGTH
from .changes import ValueChange, changes_in, first_changes
from .phrases import counted
from .reasons import why_finished
from .story import Story, Visit
from .why.outputs import did, has_several_outputs, output_named
from .why.turn import given

Kind = Literal["order", "nodes", "input", "outcome", "data", "end"]

_KINDS: dict[Kind, str] = {
    "order": "in which node came next",
    "nodes": "in which nodes ran",
    "input": "in what the node was fed",
    "outcome": "in how the node ended",
    "data": "in what the node gave",
    "end": "in how they ended",
}


class Parting(Struct, frozen=True):
    step: int
    """That of run A, or else of the only run that took it."""
    kind: Kind
    nodes: tuple[NodeName | None, NodeName | None]
    a: str
    b: str
    """What happened there in each run, in words."""
    changes: list[ValueChange] = []
    """In the data. One more than `MAX_CHANGES` means that there are others."""
    edits: list[ValueChange] = []
    """To the nodes of that step, which may be the cause."""


class Difference(Struct, frozen=True):
    a: str
    b: str
    same_steps: int
    parting: Parting | None
    compares_data: bool
    """Of an erased run, only the order and the numbers of items are left."""
    compares_order: bool
    """Not if either run let branches run in parallel, or had requested steps open at once."""


class PairedStep(Struct, frozen=True):
    number: int
    visit: Visit

    @property
    def has_stepped_aside(self) -> bool:
        return self.number < self.visit.last_step

    def told_in(self, story: Story, at: str = "") -> str:
        if self.has_stepped_aside:
            return f"{self.visit.name} stepped aside{at} for the nodes that it asked for"
        return f"{self.visit.name} {did(story, self.visit, at)}"


def verdict_of(difference: Difference) -> str:
    if parting := difference.parting:
        return f"The runs part at step {parting.step}, {_KINDS[parting.kind]}."
    same = "order" if difference.compares_order else "nodes"
    same += " and data" if difference.compares_data else " and numbers of items"
    return f"The runs are the same in {same}, over {counted(difference.same_steps, 'step')}."


def caveats_of(difference: Difference) -> Iterator[str]:
    if not difference.compares_order:
        yield "The order of steps was not compared, since steps could run in parallel."
    if not difference.compares_data:
        yield "The items themselves were not compared, since a run has been erased."


class Pairing:
    """The steps of two runs in pairs. Neither run has been folded yet."""

    def __init__(self, a: StoredRun, b: StoredRun) -> None:
        self.a, self.b = Story(a), Story(b)
        self.compares_data = not (a.payloads.is_erased or b.payloads.is_erased)
        self.compares_order = not any(map(_may_overlap, (*self.a.steps, *self.b.steps)))
        self.steps = self._paired()

    def difference(self) -> Difference:
        same_steps, parting = 0, None
        for steps in self.steps:
            if parting := self._at(*steps):
                break
            same_steps += 1
        parting, ids = parting or self._at_end(), (self.a.run.id, self.b.run.id)
        return Difference(*ids, same_steps, parting, self.compares_data, self.compares_order)

    def _paired(self) -> list[tuple[PairedStep | None, PairedStep | None]]:
        """A step's place is among all the steps of its run, or else among those of its node."""
        a, b = (
            [PairedStep(*each) for each in enumerate(story.steps, 1)] for story in (self.a, self.b)
        )
        pairs: list[tuple[PairedStep | None, PairedStep | None]] = []
        if self.compares_data and not self.compares_order:
            by_a, by_b = _by_arguments(self.a, a), _by_arguments(self.b, b)
            pairs += [(by_a[place], by_b[place]) for place in by_a if place in by_b]
            paired = {id(step) for pair in pairs for step in pair}
            a, b = ([each for each in steps if id(each) not in paired] for steps in (a, b))
        by_a, by_b = (
            _by_place((None if self.compares_order else each.visit.name, each) for each in steps)
            for steps in (a, b)
        )
        pairs += [(by_a.get(place), by_b.get(place)) for place in by_a | by_b]
        return sorted(pairs, key=_turn_of)

    def _at(self, a: PairedStep | None, b: PairedStep | None) -> Parting | None:
        kind, changes = self.compared(a, b)
        if kind is None or (first := a or b) is None:
            return None
        return Parting(
            first.number,
            kind,
            (a and a.visit.name, b and b.visit.name),
            self._told(self.a, a, kind, first),
            self._told(self.b, b, kind, first),
            changes,
            first_changes(self._edits(a and a.visit, b and b.visit)),
        )

    def _told(self, story: Story, step: PairedStep | None, kind: Kind, first: PairedStep) -> str:
        if step is None:
            lack = "" if self.compares_order else f"{first.visit.name} has no such step, and "
            return lack + _ending(story)
        visit, at = step.visit, "" if step.number == first.number else f" at step {step.number}"
        if kind == "input":
            return f"{visit.name} got {given(story, visit)}{at}"
        return step.told_in(story, at)

    def _at_end(self) -> Parting | None:
        a, b = self.a.state, self.b.state
        if a.status != b.status:
            return Parting(a.pops, "end", (None, None), _ending(self.a), _ending(self.b))
        if a.status == "success" and a.node != b.node:
            told = (f"the run's result is that of {each.node}" for each in (a, b))
            return Parting(a.pops, "end", (a.node, b.node), next(told), next(told))
        return None

    def compared(
        self, in_a: PairedStep | None, in_b: PairedStep | None
    ) -> tuple[Kind | None, list[ValueChange]]:
        if in_a is None or in_b is None or in_a.visit.name != in_b.visit.name:
            return "order" if self.compares_order else "nodes", []
        a, b = in_a.visit, in_b.visit
        if [fed.source for fed in a.inputs] != [fed.source for fed in b.inputs]:
            return "input", []
        if a.inputs[0].source is None and in_a.number == a.step > 1:  # it was asked for
            batches = a.inputs[0].items, b.inputs[0].items
            if changes := first_changes(
                self._in_items("", *batches, "arguments" if a.role else "")
            ):
                return "input", changes
        if _shape(in_a) != _shape(in_b):
            return "outcome", []
        if in_a.has_stepped_aside or a.task is None or b.task is None:
            return None, []
        changes = first_changes(self._in_results(a, b))
        return "data" if changes else None, changes

    def _in_results(self, a: Visit, b: Visit) -> Iterator[ValueChange]:
        if a.task and a.task.error and b.task and b.task.error and self.compares_data:
            errors = (
                self.a.run.payloads.error(a.task.error),
                self.b.run.payloads.error(b.task.error),
            )
            yield from changes_in("error", *(each["message"] for each in errors))
        for index, batches in enumerate(zip_longest(a.outputs, b.outputs, fillvalue=Batch(0))):
            where = f"{output_named(a.node, index)}, " if has_several_outputs(a.node) else ""
            yield from self._in_items(where, *batches, f"{where}result" if a.role else "")

    def _in_items(self, where: str, a: Batch, b: Batch, whole: str = "") -> Iterator[ValueChange]:
        """`whole` names the one value of a Python step."""
        if a == b:
            return
        if a.count != b.count and not (whole and self.compares_data):
            yield ValueChange(f"{where}number of items", a.count, b.count)
        if self.compares_data:
            runs = self.a.run, self.b.run
            pairs = zip_longest(runs[0].payloads.items(a), runs[1].payloads.items(b))
            for position, items in enumerate(pairs):
                values = map(_comparable, runs, items)
                yield from changes_in(whole or f"{where}item {position}", *values)

    def _edits(self, a: Visit | None, b: Visit | None) -> Iterator[ValueChange]:
        workflows = a.workflow if a else self.a.run.graph, b.workflow if b else self.b.run.graph
        for name in dict.fromkeys(visit.name for visit in (a, b) if visit):
            if not any(name in workflow.nodes for workflow in workflows):
                continue  # a body has requested it
            if all(name in workflow.nodes for workflow in workflows):
                nodes = (msgspec.structs.replace(each.nodes[name], id=None) for each in workflows)
                yield from changes_in(name, *map(_plain, nodes))
                feeds = (
                    [f"{c.source}:{c.output + 1}" for feeds in each.incoming[name] for c in feeds]
                    for each in workflows
                )
                yield from changes_in(f"{name}, fed by", *map(", ".join, feeds))
            else:
                yield ValueChange(
                    name, *("a node" if name in w.nodes else UNSET for w in workflows)
                )
        yield from changes_in("execution order", *(workflow.order for workflow in workflows))


def _may_overlap(visit: Visit) -> bool:
    """Whether the order of steps around it may be up to chance."""
    if visit.requested_by is None:
        return visit.is_parallel
    is_last = visit is visit.requested_by.requests[-1]
    return visit.ended_after > visit.step if visit.has_ended else not is_last


def _by_place(
    steps: Iterable[tuple[Hashable, PairedStep]],
) -> dict[tuple[Hashable, int], PairedStep]:
    """Each step comes with what it is counted among."""
    placed: dict[tuple[Hashable, int], PairedStep] = {}
    taken = Counter[Hashable]()
    for among, step in steps:
        taken[among] += 1
        placed[among, taken[among]] = step
    return placed


def _by_arguments(story: Story, steps: list[PairedStep]) -> dict[tuple[Hashable, int], PairedStep]:
    def digest(batch: Batch) -> bytes:
        return sha256(story.run.payloads.read(batch.payload) if batch.payload else b"").digest()

    requests = ((step.visit.requested, step) for step in steps)
    return _by_place(((asked.node, digest(asked.input)), step) for asked, step in requests if asked)


def _turn_of(pair: tuple[PairedStep | None, PairedStep | None]) -> tuple[float, ...]:
    """Run A's order. A body comes after its requests, since its result follows from theirs."""
    step = pair[0] or pair[1]
    assert step is not None
    if body := step.visit.requested_by:
        return body.step, pair[0] is None, step.number
    return step.number if pair[0] else inf, 2, step.number


def _shape(step: PairedStep) -> object:
    """How the step ended, its data aside."""
    if step.has_stepped_aside:
        return "stepped aside"
    visit = step.visit
    return type(visit.skipped), visit.has_ended, visit.task and visit.task.error is None


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _hash_of(run: StoredRun, file: File) -> str:
    """A file's own digest is salted for its run."""
    hasher = sha256()
    for piece in run.payloads.stream(file.payload):
        hasher.update(piece)
    return hasher.hexdigest()[:DIGEST_LENGTH]


def _comparable(run: StoredRun, item: Item | None) -> Any:
    if item is None:
        return UNSET
    files = {
        f"(file {field})": _plain(file) | {"payload": _hash_of(run, file)}
        for field, file in (item.binary or {}).items()
    }
    return item.json | files if is_object(item.json) else item.json


def _ending(story: Story) -> str:
    state = story.state
    steps = counted(state.pops, "step")
    if state.finished:
        return (
            f"the run ended as {state.status} after {steps}: {why_finished(state.finished.reason)}"
        )
    return f"the run is {state.status} after {steps}"
