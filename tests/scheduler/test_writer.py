import asyncio

import pytest

from stepfold.engine.events import RunReleased
from stepfold.scheduler.drive.starting import begin_run, draft_run
from stepfold.scheduler.writer import Unwritable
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
