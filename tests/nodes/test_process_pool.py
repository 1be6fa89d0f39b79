"""The pool's rules, with stand-ins for processes. The sandbox's and hosts' tests use real ones."""

import asyncio

import pytest

from stepfold.nodes.processes.pool import Demand, PoolLimits, ProcessPool
from stepfold.nodes.sdk.errors import NodeError


class StandIn:
    is_full = False

    def __init__(self, setup):
        self.setup, self.alive = setup, True

    def kill(self):
        self.alive = False

    close = kill


async def start(setup):
    if setup == "broken":
        raise NodeError("It cannot start")
    return StandIn(setup)


def with_pool(max_processes, max_long_jobs):
    """Makes a test of an async function that takes a pool, in which every job counts as slow."""

    def decorate(body):
        async def go():
            pool = ProcessPool(start, PoolLimits(max_processes, max_long_jobs, 1, 0, 60))
            async with asyncio.timeout(30):
                await body(pool)
            await pool.close()

        return lambda: asyncio.run(go())

    return decorate


async def queued(pool, *demands):
    tasks = [asyncio.create_task(pool.acquire(demand)) for demand in demands]
    await asyncio.sleep(0)
    return tasks


@with_pool(2, 2)
async def test_a_free_process_goes_to_the_workflow_that_holds_the_fewest(pool):
    first, _ = [await pool.acquire(Demand("busy")) for _ in range(2)]
    *earlier, later = await queued(pool, *[Demand("busy")] * 5, Demand("quiet"))
    pool.release(first)
    assert await later is first
    assert not any(task.done() for task in earlier)


@with_pool(1, 1)
async def test_workflows_that_hold_as_many_take_turns(pool):
    served = []

    async def job(workflow):
        process = await pool.acquire(Demand(workflow))
        served.append(workflow)
        pool.release(process)

    await asyncio.gather(*map(job, "aaabbc"))
    assert "".join(served) == "abcaba"


@with_pool(9, 8)
async def test_one_workflows_long_jobs_leave_room_for_brief_jobs_and_for_other_workflows(pool):
    *running, held_back = await queued(pool, *[Demand("busy", is_long=True)] * 8)
    processes = await asyncio.gather(*running)
    other = await pool.acquire(Demand("other", is_long=True))
    (third,) = await queued(pool, Demand("third", is_long=True))
    pool.release(await pool.acquire(Demand("busy")))
    await asyncio.sleep(0)
    assert (held_back.done(), third.done()) == (False, False)
    pool.release(other)
    pool.release(await third)
    pool.release(processes[0])
    assert (await held_back).alive


@with_pool(1, 1)
async def test_a_job_that_is_canceled_while_it_waits_keeps_no_process(pool):
    process = await pool.acquire(Demand("a"))
    before, after, last = await queued(pool, *[Demand("a")] * 3)
    before.cancel()
    pool.release(process)
    after.cancel()
    assert await last is process


@with_pool(1, 1)
async def test_a_process_that_has_died_or_has_another_setup_is_replaced(pool):
    dead = await pool.acquire(Demand("a", setup="closed"))
    same, other = await queued(pool, Demand("a", setup="closed"), Demand("a", setup="open"))
    dead.kill()
    pool.release(dead)
    assert (await same).alive
    pool.release(same.result())
    assert ((await other).setup, same.result().alive) == ("open", False)


@with_pool(1, 1)
async def test_a_process_that_cannot_start_fails_its_job_and_not_the_pool(pool):
    with pytest.raises(NodeError, match="cannot start"):
        await pool.acquire(Demand("a", setup="broken"))
    assert (await pool.acquire(Demand("a"))).alive


@with_pool(2, 2)
async def test_a_job_waits_for_its_home_until_another_has_held_that_too_long(pool):
    home, other = [await pool.acquire(Demand("a")) for _ in range(2)]
    pool.release(other)
    (patient,) = await queued(pool, Demand("a", home=home, patience_s=600))
    assert await pool.acquire(Demand("a", home=home, patience_s=0.001)) is not home
    pool.release(home)
    assert await patient is home


@with_pool(1, 1)
async def test_a_full_process_serves_only_its_own_jobs_and_gives_way_at_the_limit(pool):
    full = await pool.acquire(Demand("a"))
    full.is_full = True
    pool.release(full)
    assert await pool.acquire(Demand("a", home=full)) is full
    pool.release(full)
    assert (await pool.acquire(Demand("b"))).alive
    assert not full.alive
