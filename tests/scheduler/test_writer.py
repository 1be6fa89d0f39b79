import asyncio

import pytest

from stepfold.engine.events import RunReleased
from stepfold.scheduler import writer
from stepfold.scheduler.drive.starting import begin_run, draft_run
from stepfold.scheduler.writer import Unwritable
from stepfold.store.rows import Write
from support import chain, complete, node, plan_of, running

HALF_AN_EMOJI = "\ud83d"


@pytest.mark.parametrize("place", ["row", "event"])
def test_a_value_that_cannot_be_stored_fails_only_its_own_write(place, tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            plan = plan_of(chain(node("End")))
            bad = begin_run(draft_run(runtime.services, plan, "cli"), None)
            if place == "row":
                bad.log.identity = type(bad.identity)(bad.id, b"", HALF_AN_EMOJI, "", "cli", 0)
            else:
                bad.append(RunReleased(HALF_AN_EMOJI))
            refused, (good, _) = await asyncio.gather(
                runtime.ownership.launch(bad), runtime.start(plan), return_exceptions=True
            )
            await runtime.settled(good)
            return refused, runtime.row(good).summary.status, runtime.services.writer.stalled

    refused, status, stalled = complete(scenario())
    assert (type(refused), status, stalled) == (Unwritable, "success", None)


def test_a_commit_waits_for_others_only_while_the_process_is_busy(monkeypatch):
    rounds, commits = iter([0, 0.001, 0.002, 0.003, 0.003]), []
    monkeypatch.setattr(writer, "perf_counter", lambda: next(rounds))

    class Store:
        def write(self, writes, patience_s):
            commits.append(len(writes))
            return [None] * len(writes)

    async def write_after(shared, turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        await shared.write(Write())

    async def scenario():
        shared = writer.Writer(Store(), gather_s=60)
        await asyncio.gather(*(write_after(shared, turns) for turns in range(4)))

    complete(scenario())
    assert commits == [4]
