"""Processes take turns at a named thing."""

import asyncio

import pytest

from stepfold.scheduler.turns import LOOK_EVERY_S
from support import complete, running


async def take_turn(runtime, taken):
    async with runtime.services.turns.in_every_process("id", 60_000):
        taken.append(runtime)


@pytest.mark.parametrize("is_given_back", [True, False])
def test_a_turn_is_waited_for_until_it_is_given_back_or_its_holder_is_gone(tmp_path, is_given_back):
    async def scenario():
        taken = []
        async with running(tmp_path / "test.db") as second:
            async with running(tmp_path / "test.db") as first:
                turn = first.services.turns.in_every_process("id", 60_000)
                await turn.__aenter__()
                waiting = asyncio.create_task(take_turn(second, taken))
                await asyncio.sleep(3 * LOOK_EVERY_S)
                assert not taken
                if is_given_back:
                    await turn.__aexit__(None, None, None)
                    await waiting
            await waiting
            assert taken == [second]

    complete(scenario())
