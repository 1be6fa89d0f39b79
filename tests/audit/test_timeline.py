"""A run along the time, on a clock that only its waits move."""

from contextlib import closing
from itertools import pairwise

import pytest

from stepfold import VirtualRuntime
from stepfold.audit.periods import NodePeriods, Period, Periods
from stepfold.audit.views.time_axis import TimeAxis
from stepfold.audit.views.timeline import MAX_BARS, MAX_TRACKS, PeriodCache, timeline
from stepfold.store import open_store
from support import shop

DAY_MS = 86_400_000


def bars_of(lane):
    return [bar for track in (*lane.steps, *lane.calls) for bar in track]


@pytest.mark.parametrize(
    ("idle", "folded"),
    [
        ([7 * DAY_MS], [True]),
        ([7 * DAY_MS, 5000, 1000], [True, True, False]),
        ([DAY_MS] * 30, [True] * 30),
        ([1000] * 30, [False] * 30),
    ],
)
def test_idle_time_is_folded_where_it_would_crowd_out_the_work(idle, folded):
    gaps, at = [], 1500
    for length in idle:
        gaps.append((at, at + length))
        at += length + 500
    axis = TimeAxis(0, at, gaps)
    folds = [(each.since, each.until) for each in axis.stretches if each.is_folded]
    assert [gap in folds for gap in gaps] == folded
    assert sum(each.right - each.left for each in axis.stretches if not each.is_folded) > 2 / 3
    assert all((a.until, a.right) == (b.since, b.left) for a, b in pairwise(axis.stretches))
    assert (axis.place_of(-1), axis.place_of(at)) == (0, pytest.approx(1))


def test_a_long_run_has_few_bars_which_lead_to_its_failures_and_part_when_zoomed():
    periods = Periods("long")
    for step in range(20_000):
        lane = periods.by_node.setdefault(f"Node {step % 40}", NodePeriods())
        lane.steps.append(Period("work", step + 1, step * 10, step * 10 + 9, step == 12_345))
    lane.calls += [Period("call", 20_000, n, 199_999, n == 337, n) for n in range(1000)]
    periods.latest, periods.is_finished = 200_000, True

    bars = [bar for lane in timeline(periods, 0, 0, None).lanes for bar in bars_of(lane)]
    assert len(bars) <= MAX_BARS
    assert sum(bar.count for bar in bars) == 21_000
    assert sum(bar.kind == "call" for bar in bars) == MAX_TRACKS
    failed = [(bar.step, bar.offset) for bar in bars if bar.has_failed]
    assert failed == [(12_346, 0), (20_000, 337)]
    near = [bar for lane in timeline(periods, 0, 500, 549).lanes for (bar,) in lane.steps]
    assert [(bar.step, bar.count) for bar in near] == [(n, 1) for n in range(51, 56)]


def test_a_python_workflow_is_followed_through_its_tries_and_waits(db):
    cache = PeriodCache()

    def seen(cache):
        with closing(open_store(str(db), "read")) as store, cache.lend(store, run.id) as periods:
            lanes = timeline(periods, periods.start + 1000, 0, None).lanes
            return {lane.node: bars_of(lane) for lane in lanes}

    with VirtualRuntime(db, [shop.dunning]) as runtime:
        run = runtime.start(shop.dunning, "down")
        before = seen(cache)
        runtime.signal(run, "card", "good")
        assert runtime.result(run) == "paid by good"
    assert [(bar.kind, bar.until) for bar in before["card"] if bar.is_open] == [("wait", 1000)]
    assert sum(bar.count for bar in before["charge"] if bar.kind == "call" and bar.has_failed) == 2
    after = seen(cache)
    assert after == seen(PeriodCache())
    assert "End" in after
    assert not any(bar.is_open for bars in after.values() for bar in bars)
