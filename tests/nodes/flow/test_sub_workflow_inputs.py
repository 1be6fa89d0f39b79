"""How the versions of Execute Sub-workflow treat a number that is given for a string."""

import pytest

from support import chain, complete, plan_of, running
from support.deployed import call, callee, deploy, runs_of, work_off


def caller(folder, version, **switches):
    schema = [{"id": "order", "displayName": "order", "type": "string"}]
    inputs = {"value": {"order": "={{ 7 }}"}, "schema": schema} | switches

    async def go():
        async with running(folder / "db") as runtime:
            await deploy(runtime, callee("child"))
            calling = call("child", inputs=inputs) | {"typeVersion": version}
            await runtime.start(plan_of(chain(calling, id="parent")))
            await work_off(runtime)
            (done,) = runs_of(runtime, "parent")
            return done.error or done.json()

    return complete(go())


@pytest.mark.parametrize(("version", "order"), [(1.3, 7), (1.4, "7")])
def test_from_version_1_4_it_becomes_text_whatever_the_file_says(tmp_path, version, order):
    switches = {"attemptToConvertTypes": True, "convertFieldsToString": False}
    assert caller(tmp_path, version, **switches) == [{"order": order}]


def test_version_1_4_refuses_it_unless_it_may_convert(tmp_path):
    assert "The input 'order' must be text" in caller(tmp_path, 1.4)
