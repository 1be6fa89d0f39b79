"""APScheduler goes by the clock that the runtime was given, and its duties by none."""

import asyncio
import logging

from stepfold.store.interface import StoreError
from support import complete, running
from support.deployed import DAY_MS
from support.listening import until


def noting(notes, note):
    async def work():
        notes.append(note)

    return work


def test_duties_go_on_when_the_clock_is_set_back_and_a_timer_rings_when_it_leaps(tmp_path, caplog):
    async def scenario():
        async with running(tmp_path / "db") as runtime:
            timers, clock, notes = runtime.ownership.timers, runtime.services.clock, []
            timers.every("duty", 0.005, noting(notes, "duty"))
            for name, days in (("near", 1), ("far", 3), ("cancelled", 1)):
                timers.at(name, clock.ms + days * DAY_MS, noting(notes, name))
            timers.cancel("cancelled")
            clock.ms -= DAY_MS
            await until(lambda: len(notes) > 2)
            assert set(notes) == {"duty"}
            clock.ms += 2 * DAY_MS
            await until(lambda: "near" in notes and notes[-1] == "duty")
            assert [each for each in notes if each != "duty"] == ["near"]

    caplog.set_level(logging.INFO)
    complete(scenario())
    assert caplog.messages == []


def test_a_duty_never_overlaps_itself_and_outlasts_a_failure(tmp_path, caplog):
    async def scenario():
        async with running(tmp_path / "db") as runtime:
            timers, notes, may_end = runtime.ownership.timers, [], asyncio.Event()

            async def slow():
                notes.append("slow")
                await may_end.wait()
                raise StoreError("the disk is full")

            timers.every("slow", 0.001, slow)
            timers.every("quick", 0.005, noting(notes, "quick"))
            await until(lambda: notes.count("quick") > 2)
            assert notes.count("slow") == 1
            may_end.set()
            await until(lambda: notes.count("slow") > 1)

    complete(scenario())
    assert caplog.messages == ["the disk is full"]
