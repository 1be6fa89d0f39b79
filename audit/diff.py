"""The first step at which two runs part. Their salts differ, so it compares data, not digests."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ..engine.data import Batch
from ..engine.workflow import NodeName
from ..nodes.sdk.items import Item
from ..nodes.sdk.values import is_array, is_object
from ..runs.run import Run
from ..store.log_format import digest_of
from .phrases import counted
from .reasons import why_finished
from .story import Story, Visit
from .why.outputs import did, has_several_outputs, output_named
from .why.turn import given

MAX_CHANGES = 10

Kind = Literal["order", "input", "outcome", "data", "end"]


class Change(Struct, frozen=True):
    """A value that is not the same. A side that lacks it is unset."""

    path: str
    a: Any | UnsetType = UNSET
    b: Any | UnsetType = UNSET


class Parting(Struct, frozen=True):
    step: int
    kind: Kind
    nodes: tuple[NodeName | None, NodeName | None]
    a: str
    b: str
    """What happened there in each run, in words."""
    changes: list[Change] = []
    """In the data. One more than `MAX_CHANGES` means that there are others."""
    edits: list[Change] = []
    """To the nodes of that step, which may be the cause."""


class Difference(Struct, frozen=True):
    a: str
    b: str
    same_steps: int
    parting: Parting | None
    compares_data: bool
    """Of an erased run, only the order and the numbers of items are left."""


def diff(a: Run, b: Run) -> Difference:
    """Neither run has been folded yet."""
    pair = _Pair(Story(a), Story(b))
    steps = zip_longest(pair.a.steps, pair.b.steps)
    partings = (pair.at(step, *visits) for step, visits in enumerate(steps, 1))
    parting = next(filter(None, partings), None)
    same_steps = parting.step - 1 if parting else a.state.pops
    return Difference(a.id, b.id, same_steps, parting or pair.at_end(), pair.compares_data)


class _Pair:
    def __init__(self, a: Story, b: Story) -> None:
        self.a, self.b = a, b
        self.compares_data = not (a.run.payloads.is_erased or b.run.payloads.is_erased)

    def at(self, step: int, a: Visit | None, b: Visit | None) -> Parting | None:
        kind, changes = self._compared(step, a, b)
        if kind is None:
            return None
        tell = _fed if kind == "input" else _outcome
        return Parting(
            step,
            kind,
            (a and a.name, b and b.name),
            tell(self.a, a) if a else _ending(self.a),
            tell(self.b, b) if b else _ending(self.b),
            changes,
            _first(self._edits(a, b)),
        )

    def at_end(self) -> Parting | None:
        if self.a.state.status == self.b.state.status:
            return None
        return Parting(self.a.state.pops, "end", (None, None), _ending(self.a), _ending(self.b))

    def _compared(
        self, step: int, a: Visit | None, b: Visit | None
    ) -> tuple[Kind | None, list[Change]]:
        if a is None or b is None or a.name != b.name:
            return "order", []
        if [fed.source for fed in a.inputs] != [fed.source for fed in b.inputs]:
            return "input", []
        if a.enqueued.inputs[0].source is None and step == a.step > 1:  # it was asked for
            batches = a.inputs[0].items, b.inputs[0].items
            if changes := _first(self._in_items("", *batches)):
                return "input", changes
        if _shape(step, a) != _shape(step, b):
            return "outcome", []
        if step < a.last_step or a.task is None or b.task is None:
            return None, []
        changes = _first(self._in_results(a, b))
        return "data" if changes else None, changes

    def _in_results(self, a: Visit, b: Visit) -> Iterator[Change]:
        if a.task and a.task.error and b.task and b.task.error and self.compares_data:
            errors = (
                self.a.run.payloads.error(a.task.error),
                self.b.run.payloads.error(b.task.error),
            )
            yield from _in_values("error", *(each["message"] for each in errors))
        for index, batches in enumerate(zip_longest(a.outputs, b.outputs, fillvalue=Batch(0))):
            where = f"{output_named(a.node, index)}, " if has_several_outputs(a.node) else ""
            yield from self._in_items(where, *batches)

    def _in_items(self, where: str, a: Batch, b: Batch) -> Iterator[Change]:
        if a == b:
            return
        if a.count != b.count:
            yield Change(f"{where}number of items", a.count, b.count)
        if self.compares_data:
            runs = self.a.run, self.b.run
            pairs = zip_longest(runs[0].payloads.items(a), runs[1].payloads.items(b))
            for position, items in enumerate(pairs):
                values = map(_comparable, runs, items)
                yield from _in_values(f"{where}item {position}", *values)

    def _edits(self, a: Visit | None, b: Visit | None) -> Iterator[Change]:
        workflows = (a or self.a).workflow, (b or self.b).workflow
        for name in dict.fromkeys(visit.name for visit in (a, b) if visit):
            if all(name in workflow.nodes for workflow in workflows):
                nodes = (msgspec.structs.replace(each.nodes[name], id=None) for each in workflows)
                yield from _in_values(name, *map(_plain, nodes))
                feeds = (
                    [f"{c.source}:{c.output + 1}" for feeds in each.incoming[name] for c in feeds]
                    for each in workflows
                )
                yield from _in_values(f"{name}, fed by", *map(", ".join, feeds))
            else:
                yield Change(name, *("a node" if name in w.nodes else UNSET for w in workflows))
        yield from _in_values("execution order", *(workflow.order for workflow in workflows))


def _shape(step: int, visit: Visit) -> object:
    """How the step ended, its data aside."""
    if step < visit.last_step:
        return "stepped aside"
    return type(visit.skipped), visit.task and visit.task.error is None


def _plain(value: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def _comparable(run: Run, item: Item | None) -> Any:
    if item is None:
        return UNSET
    files = {
        f"(file {field})": _plain(file)
        | {"payload": digest_of(b"", run.payloads.read(file.payload))}
        for field, file in (item.binary or {}).items()
    }
    return item.json | files if is_object(item.json) else item.json


def _in_values(path: str, a: Any, b: Any) -> Iterator[Change]:
    pending = [(path, a, b)]
    while pending:
        path, a, b = pending.pop()
        if is_object(a) and is_object(b):
            keys = reversed(a | b)
            pending += [(f"{path}.{key}", a.get(key, UNSET), b.get(key, UNSET)) for key in keys]
        elif is_array(a) and is_array(b):
            pairs = list(enumerate(zip_longest(a, b, fillvalue=UNSET)))
            pending += [(f"{path}[{index}]", *pair) for index, pair in reversed(pairs)]
        elif a != b or isinstance(a, bool) != isinstance(b, bool):
            yield Change(path, a, b)


def _first(changes: Iterator[Change]) -> list[Change]:
    return list(islice(changes, MAX_CHANGES + 1))


def _outcome(story: Story, visit: Visit) -> str:
    return f"{visit.name} {did(story, visit)}"


def _fed(story: Story, visit: Visit) -> str:
    return f"{visit.name} got {given(story, visit)}"


def _ending(story: Story) -> str:
    state = story.state
    steps = counted(state.pops, "step")
    if state.finished:
        return (
            f"the run ended as {state.status} after {steps}: {why_finished(state.finished.reason)}"
        )
    return f"the run is {state.status} after {steps}"
