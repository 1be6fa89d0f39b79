"""Each tick has one run."""

import asyncio

import pytest

from stepfold.nodes.builtin.triggers.schedule import ScheduleTrigger
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item
from stepfold.scheduler.shared.state import SharedState
from stepfold.scheduler.triggers import schedules as module
from stepfold.scheduler.triggers.cursors import live_cursors
from support import VirtualClock, chain, complete, node, running
from support.deployed import DAY_MS, after_every_commit, deploy, ms, runs_of, schedule, schedules_of
from support.running import NOON

MINUTE = 60_000
EACH_MINUTE = {"field": "minutes", "minutesInterval": 1}


def job(*nodes, rule=EACH_MINUTE, trigger=None, **keys):
    return chain(*nodes, start=schedule(rule, **(trigger or {})), **{"id": "job"} | keys)


def fired(runtime):
    """Each run's tick in minutes since noon, with how many it says were missed."""
    ticks = (each.state.start.tick for each in runs_of(runtime))
    return sorted(((tick.due - NOON) / MINUTE, tick.missed) for tick in ticks)


async def after(minutes, runtime, *schedules):
    runtime.services.clock.ms += round(minutes * MINUTE)
    await asyncio.gather(*(each.catch_up() for each in schedules))
    await runtime.idle()


@pytest.fixture
def scenario(tmp_path):
    """Plays it with a runtime and its schedules, and gives the ticks that have runs."""

    def play(steps, **settings):
        async def go():
            async with running(tmp_path / "db", **settings) as runtime:
                await steps(runtime, schedules_of(runtime))
                return fired(runtime)

        return complete(go())

    return play


def test_two_processes_start_one_run_for_each_tick(tmp_path):
    async def go():
        clock = VirtualClock()
        async with running(tmp_path / "db", clock) as one, running(tmp_path / "db", clock) as two:
            await deploy(one, job())
            both = [schedules_of(one), schedules_of(two)]
            for _ in range(8):
                await after(0.5, one, *both, *both)
                both.reverse()
            return fired(one)

    assert complete(go()) == [(1, 0), (2, 0), (3, 0), (4, 0)]


def test_a_tick_has_one_run_whichever_commit_is_the_last(tmp_path):
    async def begin(runtime):
        await deploy(runtime, job(), missed_ticks="all")
        runtime.services.clock.ms += 3 * MINUTE

    async def go():
        cuts = 0
        async for runtime in after_every_commit(tmp_path, begin):
            cuts += 1
            assert fired(runtime) == [(1, 0), (2, 0), (3, 0)]
        return cuts

    assert complete(go()) >= 4


@pytest.mark.parametrize(
    ("choice", "trigger", "expected"),
    [
        (None, {}, [(3, 2), (4, 0)]),
        ("all", {}, [(1, 0), (2, 0), (3, 0), (4, 0)]),
        ("none", {}, [(4, 0)]),
        (None, {"misfirePolicy": "skip"}, [(4, 0)]),
        ("one", {"misfirePolicy": "skip"}, [(3, 2), (4, 0)]),
        ("none", {"misfireGraceSeconds": 45}, [(3, 2), (4, 0)]),
    ],
)
def test_ticks_missed_while_nothing_ran(scenario, caplog, choice, trigger, expected):
    async def steps(runtime, _):
        await deploy(runtime, job(trigger=trigger), missed_ticks=choice)
        await after(3.5, runtime)
        restarted = schedules_of(runtime)
        await after(0, runtime, restarted)
        await after(0.5, runtime, restarted)

    assert scenario(steps) == expected
    assert ("Skipped 3 missed ticks" in caplog.text) == (len(expected) == 1)


def test_ticks_that_a_busy_process_is_late_for_are_not_missed(scenario):
    async def steps(runtime, schedules):
        await deploy(runtime, job(rule={"field": "seconds"}), missed_ticks="none")
        await after(1.2, runtime, schedules)

    assert scenario(steps) == [(0.5, 0), (1, 0)]


def test_counting_missed_ticks_has_a_limit(scenario, monkeypatch):
    monkeypatch.setattr(module, "MAX_COUNTED", 600)
    decade = 3650 * DAY_MS / MINUTE

    async def steps(runtime, schedules):
        await deploy(runtime, job(rule={"field": "seconds", "secondsInterval": 1}))
        await after(decade, runtime, schedules)

    assert scenario(steps) == [(decade, 600)]


def test_a_clock_that_is_set_back_repeats_no_tick(scenario):
    async def steps(runtime, schedules):
        await deploy(runtime, job())
        for minutes in (1, 1, -2, 1, 1, 1):
            await after(minutes, runtime, schedules)
            await deploy(runtime, job())

    assert scenario(steps) == [(1, 0), (2, 0), (3, 0)]


def test_redeploying_keeps_the_rhythm_and_a_tick_that_is_due_runs_the_new_version(scenario):
    rule = {"field": "minutes", "minutesInterval": 7}

    async def steps(runtime, schedules):
        await deploy(runtime, job(rule=rule))
        await after(1, runtime, schedules)
        await after(7, runtime)
        await deploy(runtime, job(node("New"), rule=rule))
        await after(0, runtime, schedules)
        assert [each.order[-1] for each in runs_of(runtime)] == ["Clock", "New"]

    assert scenario(steps) == [(1, 0), (8, 0)]


@pytest.mark.parametrize("meanwhile", ["undeployed", "inactive", "another rule", "no trigger"])
def test_a_schedule_that_is_turned_on_again_does_not_fire_for_the_past(scenario, meanwhile):
    others = {
        "inactive": job(active=False),
        "another rule": job(rule={}),
        "no trigger": chain(id="job"),
    }

    async def steps(runtime, schedules):
        await deploy(runtime, job())
        await after(1, runtime, schedules)
        if meanwhile == "undeployed":
            await runtime.workflows.undeploy(["job"])
        else:
            await deploy(runtime, others[meanwhile])
        await after(10.5, runtime, schedules)
        await deploy(runtime, job(active=False), activate=True)
        await after(0, runtime, schedules)
        await after(0.5, runtime, schedules)

    assert scenario(steps) == [(1, 0), (12, 0)]


def test_a_daily_job_runs_once_a_day_in_its_own_zone_through_both_clock_changes(tmp_path):
    async def hours_from(night):
        document = job(rule={"triggerAtHour": 2}, settings={"timezone": "Europe/Berlin"})
        async with running(tmp_path / night, VirtualClock(ms(night))) as runtime:
            await deploy(runtime, document)
            schedules = schedules_of(runtime)
            for _ in range(2 * 46):
                await after(30, runtime, schedules)
            return [each.json()[0]["timestamp"][8:] for each in runs_of(runtime)]

    assert complete(hours_from("2025-03-29")) == ["29T02:00:00.000+01:00", "30T03:00:00.000+02:00"]
    assert complete(hours_from("2025-10-25T23")) == [
        *("26T02:00:00.000+02:00", "27T02:00:00.000+01:00")
    ]


def test_a_process_with_no_room_leaves_the_tick_for_later(scenario):
    async def steps(runtime, schedules):
        await deploy(runtime, job())
        await after(1, runtime, schedules)
        assert [each.due for each in live_cursors(runtime.store)] == [NOON + MINUTE]

    assert scenario(steps, max_runs=0) == []


def test_a_poll_saves_its_state_with_its_tick_and_need_not_start_a_run(
    scenario, monkeypatch, caplog
):
    async def poll(self, context, due):
        count = (context.host.shared.get("polls") or 0) + 1
        context.host.shared.set("polls", count)
        await asyncio.sleep(0)
        if due == NOON + 3 * MINUTE:
            raise NodeError("the feed is down")
        return [Item({"count": count})] * (count % 2)

    async def steps(runtime, schedules):
        await deploy(runtime, job())
        rival = schedules_of(runtime)
        for _ in range(5):
            await after(1, runtime, schedules, rival)
        assert SharedState(runtime.store, "job").get("polls") == 4

    monkeypatch.setattr(ScheduleTrigger, "tick", poll)
    assert scenario(steps) == [(1, 0), (4, 0)]
    assert "the feed is down" in caplog.text


def test_a_slow_trigger_holds_up_no_other_and_is_dropped_if_undeployed(scenario, monkeypatch):
    answered = asyncio.Event()

    async def poll(self, context, due):
        if context.run.workflow.id == "slow":
            await answered.wait()
        return [Item({})]

    async def steps(runtime, schedules):
        await deploy(runtime, job(id="slow"), job(rule=EACH_MINUTE | {"minutesInterval": 2}))
        await after(1, runtime)
        slow = asyncio.create_task(schedules.catch_up())
        await asyncio.sleep(0)
        await after(1, runtime, schedules)
        await runtime.workflows.undeploy(["slow"])
        answered.set()
        await slow

    monkeypatch.setattr(ScheduleTrigger, "tick", poll)
    assert scenario(steps) == [(2, 0)]
