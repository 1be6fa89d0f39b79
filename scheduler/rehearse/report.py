"""The findings of many rehearsals as text, grouped by the ways in which the runs differ."""

from collections import Counter, defaultdict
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


def grouped(runs: Iterable[Rehearsed]) -> list[list[Rehearsed]]:
    """Those that differ, by the ways in which they do. The largest group comes first."""
    groups = defaultdict[object, list[Rehearsed]](list)
    for run in runs:
        if not run.same:
            groups[run.workflow, *((each.kind, each.node) for each in run.differences)].append(run)
    return sorted(groups.values(), key=len, reverse=True)


def in_short(runs: Sequence[Rehearsed]) -> str:
    firsts = (f"In {len(group):,}, {group[0].differences[0].text}" for group in grouped(runs)[:1])
    return ". ".join([_tally(runs), *firsts])


def report_of(runs: Sequence[Rehearsed], tally: str | None = None) -> Iterator[str]:
    """Its lines. They hold users' text as it is."""
    yield f"{tally or _tally(runs)}."
    groups, has_several = grouped(runs), len({run.workflow for run in runs}) > 1
    for group in groups[:MAX_GROUPS]:
        first, of = group[0], f" of {group[0].workflow}" * has_several
        yield ""
        yield f"In {len(group):,}{of}, such as {first.id}:" if group[1:] else f"In {first.id}{of}:"
        for difference in first.differences[:MAX_DIFFERENCES]:
            yield from (f"  {line}" for line in _lines_of(difference))
        if more := first.differences[MAX_DIFFERENCES:]:
            yield f"  It has {counted(len(more), 'more difference')}."
    if others := groups[MAX_GROUPS:]:
        yield ""
        yield f"{sum(map(len, others)):,} more differ in {counted(len(others), 'other way')}."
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
