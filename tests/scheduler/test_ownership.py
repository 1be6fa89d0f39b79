import asyncio
from itertools import count

import msgspec

from stepfold.engine.outcomes import Cancel
from stepfold.store.rows import Post, Write
from support import Finished, chain, complete, plan_of, running
from support.graphs import wait


def test_a_caller_who_comes_just_as_a_driver_ends_lets_the_event_loop_go_on(tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            ownership, rounds = runtime.ownership, count()
            run_id, _ = await runtime.start(plan_of(chain(wait("Wait", 1, "days"))), None)
            _, driving = ownership.drivers[run_id]
            while not driving.done():  # noqa: ASYNC110
                await asyncio.sleep(0)
            assert run_id in ownership.drivers
            # As from another process. With a message to read, the run has not settled.
            cancel = Post(run_id, msgspec.json.encode(Cancel("Ops")), {})
            runtime.store.write([Write(posts=[cancel])], 10)
            take_up = ownership.take_up

            def counted(run_id):
                assert next(rounds) < 100, "it goes round for ever"
                return take_up(run_id)

            ownership.take_up = counted
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    assert complete(scenario()).status == "canceled"
