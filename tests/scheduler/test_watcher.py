"""Waiting for runs, in this process and in others."""

import asyncio

import pytest

from stepfold.scheduler import watcher
from stepfold.scheduler.clock import SystemClock
from support import chain, complete, node, plan_of, postgres, running
from support.deployed import work_off

PLAN = plan_of(chain(node("A")))


def count_reads(store):
    reads, read = [], store.run
    store.run = lambda run_id: reads.append(run_id) or read(run_id)
    return reads


def test_a_backlog_is_polled_at_a_fixed_rate_and_a_caller_does_not_queue_behind_it(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(watcher, "PATIENT_POLLS_PER_PAUSE", 1)

    async def scenario():
        async with running(tmp_path / "test.db", role="receiver") as receiver:
            started = await asyncio.gather(*(receiver.start(PLAN) for _ in range(200)))
            endings = [receiver.ending(run_id) for run_id, _ in started]
            reads, clock = count_reads(receiver.store), asyncio.get_running_loop().time
            began, checks = clock(), iter(range(-8, 2))
            await receiver.services.watcher.until(started[-1][0], lambda: next(checks) > 0)
            assert 1 <= len(reads) <= 2 + (clock() - began) / watcher.LAST_POLL_S
            assert len(reads) < len(endings)
        assert all(ending.cancelled() for ending in endings)

    complete(scenario())


def test_a_run_that_ends_in_this_process_needs_no_poll(tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "FIRST_POLL_S", 3600)

    async def scenario():
        async with running(tmp_path / "test.db") as runtime, asyncio.timeout(30):
            return await runtime.ending((await runtime.start(PLAN))[0])

    assert complete(scenario()) == "success"


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_ends_of_runs_in_another_process_are_heard_of(tmp_path, monkeypatch, kind):
    db = postgres.new_database() if kind == "postgres" else tmp_path / "test.db"
    monkeypatch.setattr(watcher, "TOLD_POLL_S", 60)

    async def scenario():
        async with (
            running(db, SystemClock(), role="receiver") as receiver,
            running(db, SystemClock()) as worker,
            asyncio.timeout(30),
        ):
            endings = [receiver.ending((await receiver.start(PLAN))[0]) for _ in range(3)]
            await work_off(worker)
            return await asyncio.gather(*endings, receiver.ending("pruned"))

    assert complete(scenario()) == ["success"] * 3 + ["canceled"]
