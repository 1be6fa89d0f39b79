"""The findings of many rehearsals as text, grouped by the ways in which the runs differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec import Struct

from ...audit.changes import MAX_CHANGES, value_shown
from ...audit.phrases import counted, listed
from ...engine.errors import Refusal
from .differences import Difference, Rehearsed

MAX_GROUPS = 20
MAX_DIFFERENCES = 20
"""Of one group. `--json` has them all."""


class WouldDiffer(Refusal):
    """A deploy that was to be rehearsed first has not taken place."""

    def __init__(self, runs: list[Rehearsed]) -> None:
        super().__init__(f"nothing was deployed. {in_short(runs)}")
        self.runs = runs


class WordedDifference(Struct):
    """A difference in words."""

    text: str
    changes: list[str]
    request: str | None
    """All of a request that the log cannot answer, as JSON."""

    def lines(self) -> Iterator[str]:
        yield self.text
        yield from (f"  {change}" for change in self.changes)
        yield from (f"  │ {line}" for line in (self.request.split("\n") if self.request else ()))


class RunGroup(Struct):
    """Runs that differ in the same ways, and how the first of them does."""

    size: int
    run: str
    workflow: str
    differences: list[WordedDifference]


class RehearsalSummary(Struct):
    """What `report_of` says, in parts."""

    tally: str
    groups: list[RunGroup]
    remarks: list[str]


class Groups:
    """The runs that differ, by the ways in which they do. Only the first of a group is kept."""

    def __init__(self, runs: Iterable[Rehearsed] = ()) -> None:
        self._firsts: dict[object, Rehearsed] = {}
        self._sizes = Counter[object]()
        self._workflows: set[str] = set()
        for run in runs:
            self.add(run)

    def add(self, run: Rehearsed) -> None:
        self._workflows.add(run.workflow)
        if not run.same:
            key = run.workflow, *((each.kind, each.node) for each in run.differences)
            self._firsts.setdefault(key, run)
            self._sizes[key] += 1

    def largest_first(self) -> list[tuple[int, Rehearsed]]:
        return [(size, self._firsts[key]) for key, size in self._sizes.most_common()]

    def shown(self) -> list[RunGroup]:
        return [
            RunGroup(size, first.id, first.workflow, worded_differences(first))
            for size, first in self.largest_first()[:MAX_GROUPS]
        ]

    def others(self) -> Iterator[str]:
        if sizes := [size for size, _ in self.largest_first()[MAX_GROUPS:]]:
            yield f"{sum(sizes):,} more differ in {counted(len(sizes), 'other way')}."

    def lines(self) -> Iterator[str]:
        for each in self.shown():
            size, of = each.size, f" of {each.workflow}" * (len(self._workflows) > 1)
            yield ""
            yield f"In {size:,}{of}, such as {each.run}:" if size > 1 else f"In {each.run}{of}:"
            yield from (f"  {line}" for told in each.differences for line in told.lines())
        for line in self.others():
            yield from ("", line)


def in_short(runs: Sequence[Rehearsed]) -> str:
    largest = Groups(runs).largest_first()[:1]
    firsts = (f"In {size:,}, {first.differences[0].text}" for size, first in largest)
    return ". ".join([_tally(runs), *firsts])


def report_of(runs: Sequence[Rehearsed]) -> Iterator[str]:
    """Its lines. They hold users' text as it is."""
    yield f"{_tally(runs)}."
    yield from Groups(runs).lines()
    if caveats := [*_caveats(runs)]:
        yield ""
        yield from caveats


def summary_of(runs: Sequence[Rehearsed]) -> RehearsalSummary:
    groups = Groups(runs)
    return RehearsalSummary(f"{_tally(runs)}.", groups.shown(), [*groups.others(), *_caveats(runs)])


def worded_differences(run: Rehearsed) -> list[WordedDifference]:
    told = [_worded(each) for each in run.differences[:MAX_DIFFERENCES]]
    if more := run.differences[MAX_DIFFERENCES:]:
        told.append(WordedDifference(f"It has {counted(len(more), 'more difference')}.", [], None))
    return told


def _tally(runs: Sequence[Rehearsed]) -> str:
    same = sum(run.same for run in runs)
    verb = "is" if 1 in (same, len(runs)) else "are"
    return f"{same:,} of {counted(len(runs), 'run')} {verb} the same"


def _worded(difference: Difference) -> WordedDifference:
    text = f"{difference.text}{f' ({difference.count:,} times)' * (difference.count > 1)}."
    changes = [
        f"{each.path or 'value'}: {value_shown(each.b)}, was {value_shown(each.a)}"
        for each in difference.changes[:MAX_CHANGES]
    ]
    changes += ["and more"] if difference.changes[MAX_CHANGES:] else []
    if difference.request is None:
        return WordedDifference(text, changes, None)
    whole = msgspec.json.format(msgspec.json.encode(difference.request), indent=2).decode()
    return WordedDifference(text, changes, whole)


def _caveats(runs: Sequence[Rehearsed]) -> Iterator[str]:
    if partial := sum(run.is_partial for run in runs):
        yield f"Compared only as far as they had come: {counted(partial, 'run')}."
    if taken := Counter(node for run in runs for node in run.taken_from_log):
        yield f"Unchanged, and taken from the log without being run: {listed([*taken])}."
