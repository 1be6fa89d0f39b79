"""An axis on which long idle times take little room, so that the work between them can be seen."""

from bisect import bisect_right
from collections.abc import Iterable
from heapq import nlargest
from typing import Annotated

from msgspec import Meta, Struct

MAX_FOLDS = 50
FOLD_WIDTH = 0.08
ALL_FOLDS_WIDTH = 0.32
"""Both are shares of the axis."""


class Stretch(Struct, rename="camel"):
    """A part of the axis along which time passes evenly."""

    since: int
    until: int
    left: Annotated[float, Meta(description="From 0 to 1.")]
    right: float
    is_folded: Annotated[bool, Meta(description="No step was at work, and it is not to scale.")]


class TimeAxis:
    def __init__(self, since: int, until: int, idle: Iterable[tuple[int, int]]) -> None:
        assert since < until
        within = ((max(start, since), min(end, until)) for start, end in idle)
        folds = sorted(
            _worth_folding([each for each in within if each[0] < each[1]], until - since)
        )
        fold_width = min(FOLD_WIDTH, ALL_FOLDS_WIDTH / len(folds)) if folds else 0
        unfolded_ms = until - since - sum(end - start for start, end in folds)
        per_ms = (1 - fold_width * len(folds)) / unfolded_ms

        self.stretches: list[Stretch] = []
        edges, left = [since, *(edge for fold in folds for edge in fold), until], 0.0
        for index in range(len(edges) - 1):
            start, end, is_folded = edges[index], edges[index + 1], index % 2 == 1
            if start < end:
                right = left + (fold_width if is_folded else (end - start) * per_ms)
                self.stretches.append(Stretch(start, end, left, min(right, 1), is_folded))
                left = right
        self._starts = [each.since for each in self.stretches]

    def place_of(self, at: int) -> float:
        """What lies beyond the axis is at its end."""
        stretch = self.stretches[max(bisect_right(self._starts, at) - 1, 0)]
        share = (at - stretch.since) / (stretch.until - stretch.since)
        return stretch.left + min(max(share, 0), 1) * (stretch.right - stretch.left)


def _worth_folding(idle: list[tuple[int, int]], whole_ms: int) -> list[tuple[int, int]]:
    """The longest, as far as each would take at least half as much room as all that is left."""
    longest = nlargest(MAX_FOLDS, idle, key=lambda each: each[1] - each[0])
    rest_ms, count = whole_ms, 0
    for taken, (start, end) in enumerate(longest, 1):
        rest_ms -= end - start
        if rest_ms <= 2 * (end - start):
            count = taken
    return longest[:count] if rest_ms else []  # else there is no work to make room for
