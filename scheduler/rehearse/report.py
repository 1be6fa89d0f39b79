"""The findings of many rehearsals as text, grouped by the ways in which the runs differ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec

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

    def lines(self) -> Iterator[str]:
        groups = self.largest_first()
        for size, first in groups[:MAX_GROUPS]:
            of = f" of {first.workflow}" * (len(self._workflows) > 1)
            yield ""
            yield f"In {size:,}{of}, such as {first.id}:" if size > 1 else f"In {first.id}{of}:"
            for difference in first.differences[:MAX_DIFFERENCES]:
                yield from (f"  {line}" for line in _lines_of(difference))
            if more := first.differences[MAX_DIFFERENCES:]:
                yield f"  It has {counted(len(more), 'more difference')}."
        if others := [size for size, _ in groups[MAX_GROUPS:]]:
            yield ""
            yield f"{sum(others):,} more differ in {counted(len(others), 'other way')}."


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


def _tally(runs: Sequence[Rehearsed]) -> str:
    same = sum(run.same for run in runs)
    return f"{same:,} of {counted(len(runs), 'run')} {'is' if same == 1 else 'are'} the same"


def _lines_of(difference: Difference) -> Iterator[str]:
    yield f"{difference.text}{f' ({difference.count:,} times)' * (difference.count > 1)}."
    for change in difference.changes[:MAX_CHANGES]:
        yield f"  {change.path or 'value'}: {value_shown(change.b)}, was {value_shown(change.a)}"
    if difference.changes[MAX_CHANGES:]:
        yield "  and more"
    if difference.request is not None:
        whole = msgspec.json.format(msgspec.json.encode(difference.request), indent=2).decode()
        yield from (f"  │ {line}" for line in whole.split("\n"))


def _caveats(runs: Sequence[Rehearsed]) -> Iterator[str]:
    if partial := sum(run.is_partial for run in runs):
        yield f"Compared only as far as they had come: {counted(partial, 'run')}."
    if taken := Counter(node for run in runs for node in run.taken_from_log):
        yield f"Unchanged, and taken from the log without being run: {listed([*taken])}."
