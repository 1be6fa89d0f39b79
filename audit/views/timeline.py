"""A run along the time: a lane for each node, with bars for its steps, waits and calls.

Periods that are too small or too many to be told apart share one bar, so the view stays small
however long the run is. A narrower window shows them one by one.
"""

from collections import OrderedDict
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from threading import Lock
from typing import Annotated

from msgspec import Meta, Struct

from ...engine.data import Millis
from ...engine.errors import Refusal
from ...nodes.sdk.moments import iso
from ...store.interface import Store
from ..periods import Kind, NodePeriods, Period, Periods
from .time_axis import Stretch, TimeAxis

MAX_LANES = 200
MAX_TRACKS = 8
MAX_BARS = 3000
GRAIN = 1 / 250
"""What is narrower than this share of the axis may share a bar."""
CACHED_RUNS = 8


class Bar(Struct, rename="camel", gc=False):
    kind: Kind
    step: Annotated[int, Meta(description="The first that failed, or else the first.")]
    count: Annotated[int, Meta(description="How many periods share it.")]
    since: int
    until: int
    left: float
    right: float
    has_failed: bool
    is_open: bool
    offset: Annotated[int, Meta(description="Of that call, among those of its step.")]


class Lane(Struct, rename="camel"):
    node: Annotated[str | None, Meta(description="Null is for the times when the run was held.")]
    step_count: int
    call_count: int
    steps: Annotated[list[list[Bar]], Meta(description="In tracks, since they may overlap.")]
    calls: list[list[Bar]]


class Timeline(Struct, rename="camel"):
    """Its times are milliseconds after `startedAt`."""

    started_at: str
    length: Annotated[int, Meta(description="Until its end, or else until now.")]
    since: int
    until: int
    axis: list[Stretch]
    lanes: Annotated[list[Lane], Meta(description=f"The first {MAX_LANES} in the window.")]
    lane_count: int


class PeriodCache:
    """Those of the runs that were read last, for any number of threads."""

    def __init__(self) -> None:
        self._by_run: OrderedDict[str, Periods] = OrderedDict()
        self._lock = Lock()

    @contextmanager
    def lend(self, store: Store, run: str) -> Generator[Periods]:
        """Up to date. A second reader of the same run meanwhile reads the log for itself."""
        with self._lock:
            periods = self._by_run.pop(run, None)
        periods = periods if periods and periods.fits(store) else Periods(run)
        periods.read_on(store)
        yield periods
        with self._lock:
            self._by_run[run] = periods
            if len(self._by_run) > CACHED_RUNS:
                self._by_run.popitem(last=False)


def timeline(periods: Periods, now: Millis, since: int, until: int | None) -> Timeline:
    """Without `until`, the window reaches to the run's end."""
    zero, end = periods.start, periods.latest if periods.is_finished else max(periods.latest, now)
    until = max(end - zero, since + 1) if until is None else until
    if until <= since:
        raise Refusal("until must be later than since")
    idle = (
        periods.idle if periods.idle_since is None else [*periods.idle, (periods.idle_since, end)]
    )
    axis = TimeAxis(since, until, ((start - zero, stop - zero) for start, stop in idle))

    def within(listed: list[Period]) -> list[Period]:
        first, last = zero + since, zero + until
        return [s for s in listed if s.start <= last and (end if s.end is None else s.end) >= first]

    everyone = [(None, NodePeriods(periods.holds)), *periods.by_node.items()]
    found = [(node, within(each.steps), within(each.calls)) for node, each in everyone]
    found = [each for each in found if each[1] or each[2]]
    packer = _Packer(axis, zero, end, GRAIN)
    lanes = [packer.lane(*each) for each in found[:MAX_LANES]]
    # With many lanes that are all busy, each has to do with fewer bars.
    while (excess := _bars_in(lanes) / MAX_BARS) > 1 and packer.grain < 1:
        packer.grain *= max(2, 1.5 * excess)
        lanes = [packer.lane(*each) for each in found[:MAX_LANES]]
    return Timeline(iso(zero), end - zero, since, until, axis.stretches, lanes, len(found))


def _bars_in(lanes: Iterable[Lane]) -> int:
    return sum(len(track) for lane in lanes for track in (*lane.steps, *lane.calls))


class _Packer(Struct):
    axis: TimeAxis
    zero: Millis
    end: Millis
    grain: float

    def lane(self, node: str | None, steps: list[Period], calls: list[Period]) -> Lane:
        step_count = len({each.step for each in steps}) if node is not None else 0
        return Lane(node, step_count, len(calls), self._tracks(steps), self._tracks(calls))

    def _tracks(self, periods: list[Period]) -> list[list[Bar]]:
        tracks: list[list[Bar]] = []
        for bar in map(self._bar, periods):
            free = next((each for each in tracks if each[-1].until <= bar.since), None)
            if free is None and len(tracks) < MAX_TRACKS:
                tracks.append([bar])
            elif free is None:
                _share(min(tracks, key=lambda each: each[-1].until)[-1], bar)
            elif bar.right - free[-1].left < self.grain:
                _share(free[-1], bar)
            else:
                free.append(bar)
        return tracks

    def _bar(self, period: Period) -> Bar:
        since, until = (
            period.start - self.zero,
            (self.end if period.end is None else period.end) - self.zero,
        )
        left, right = self.axis.place_of(since), self.axis.place_of(until)
        facts = period.has_failed, period.end is None, period.offset
        return Bar(period.kind, period.step, 1, since, until, left, right, *facts)


def _share(bar: Bar, other: Bar) -> None:
    if other.has_failed and not bar.has_failed:
        bar.has_failed, bar.step, bar.offset = True, other.step, other.offset
    if other.right - other.left > bar.right - bar.left:
        bar.kind = other.kind
    bar.count += 1
    bar.until, bar.right = max(bar.until, other.until), max(bar.right, other.right)
    bar.is_open |= other.is_open
