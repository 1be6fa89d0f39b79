"""A store on a server can fail any read. The simulator tries that at random, and these by aim."""

import asyncio

from stepfold.engine.outcomes import Wake
from stepfold.scheduler.drive import ownership
from stepfold.store.interface import OutOfReach
from support import chain, complete, plan_of, running, setter
from support.deployed import call, callee, deploy, runs_of, work_off
from support.graphs import wait


def fail_once(store, name, when=lambda *_: True):
    """The list that it gives is empty until the read has failed."""
    read, failed = getattr(store, name), []

    def failing(*arguments):
        if failed or not when(*arguments):
            return read(*arguments)
        failed.append(arguments)
        raise OutOfReach("a read fails")

    setattr(store, name, failing)
    return failed


def test_a_childs_end_is_not_stored_without_the_result_for_its_parent(tmp_path):
    async def go():
        async with running(tmp_path / "test.db") as runtime:

            def is_ending(_):
                return any(
                    driver.run.state.finished for driver, _ in runtime.ownership.drivers.values()
                )

            await deploy(runtime, callee("child", setter("Mark", {"child": "yes"})))
            failed = fail_once(runtime.store, "run", is_ending)
            await runtime.start(plan_of(chain(call("child"))))
            await runtime.idle()
            assert failed
            await work_off(runtime)
            return [run.status for run in runs_of(runtime)]

    assert complete(go()) == ["success", "success"]


def test_a_receiver_hands_on_a_run_that_it_claimed_and_could_not_read(tmp_path, monkeypatch):
    monkeypatch.setattr(ownership, "HAND_ON_INTERVAL_S", 0.01)

    async def go():
        async with running(tmp_path / "test.db") as runtime:
            run_id, _ = await runtime.start(plan_of(chain(wait("Wait", 1, "days"))))
            await runtime.settled(run_id)
        async with running(tmp_path / "test.db", role="receiver") as receiver, asyncio.timeout(60):
            failed = fail_once(receiver.store, "events")
            await receiver.ownership.post(run_id, Wake(2, None))
            while receiver.store.inbox(run_id) or receiver.row(run_id).owner:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return failed, receiver.row(run_id).summary.status

    failed, status = complete(go())
    assert failed and status == "running"
