"""A snapshot stands for the fold of the log, and nothing depends on it."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from stepfold.audit.verify import verify
from stepfold.runs import snapshots
from stepfold.runs.run import StoredRun
from stepfold.scheduler.settings import Intervals
from stepfold.store import open_store
from support import VirtualClock, complete, node, run, running, workflow
from support.audit import fold_all
from support.graphs import ITEMS, loop, random_workflow, wait

OFTEN = Intervals(snapshot_events=5)
WAITS_IN_A_LOOP = workflow(
    [loop("Loop"), wait("Wait", 1, "days"), node("End")],
    ["Start > Loop", "Loop:1 > Wait", "Wait > Loop", "Loop:0 > End"],
)


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "BYTES_PER_EVENT", 10**6)
    return tmp_path / "test.db"


def change(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        assert connection.execute(statement).rowcount


def check_every_step(db, run_id):
    with closing(open_store(str(db), "read")) as store:
        row = store.run(run_id)
        entries = list(StoredRun(store, row.identity).unfold())
        for step in range(row.summary.step + 1):
            folded = fold_all(entry for entry in entries if entry.step <= step)
            replayed = StoredRun(store, row.identity).replay(step).state
            assert replayed == folded
            assert list(replayed.tasks) == list(folded.tasks)
            assert list(replayed.waiting) == list(folded.waiting)
        skipping = StoredRun(store, row.identity)
        skipping.skip_ahead()
        return skipping.state.seq


@pytest.mark.parametrize("seed", range(20))
def test_a_replay_from_a_snapshot_is_the_fold_of_the_log(seed, db):
    ran = run(random_workflow(Random(seed)), ITEMS, db=db, intervals=OFTEN)
    assert check_every_step(db, ran.id) > ran.state.seq - 8


@pytest.mark.parametrize("damage", ["body = x'00'", "hash = x'00'", "seq = -seq"])
def test_a_run_goes_on_past_damaged_snapshots_and_makes_sound_ones(damage, db):
    async def wake():
        async with running(db, VirtualClock(), intervals=OFTEN) as runtime:
            await runtime.repairs.resume(ran.id, now=True)
            await runtime.settled(ran.id)
            return runtime.row(ran.id).summary

    ran = run(WAITS_IN_A_LOOP, ITEMS, db=db, intervals=OFTEN)
    complete(wake())
    change(db, f"update snapshots set {damage}")
    assert check_every_step(db, ran.id) == 0
    *_, last = (complete(wake()) for _ in ITEMS[1:])
    assert last.status == "success"
    assert check_every_step(db, ran.id) > last.seq - 8


def test_verify_finds_a_snapshot_that_is_not_the_fold(db):
    first, second = (
        run(WAITS_IN_A_LOOP, items, db=db, intervals=OFTEN) for items in (ITEMS, ITEMS[:2])
    )
    change(
        db,
        f"""update snapshots as ours set body = theirs.body from snapshots as theirs
        where ours.run = '{first.id}' and theirs.run = '{second.id}' and ours.seq = theirs.seq""",
    )
    with closing(open_store(str(db), "read")) as store:
        assert verify(store, second.id).faults == []
        assert "snapshot" in verify(store, first.id).faults[0].text
