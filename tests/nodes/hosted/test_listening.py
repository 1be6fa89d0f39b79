"""Who listens for a trigger, and what its commits hold. None of this needs n8n's packages."""

import asyncio

import pytest

from stepfold.nodes.builtin.triggers.lifecycle import N8nTrigger
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.items import Item
from stepfold.scheduler.clock import SystemClock
from stepfold.scheduler.leases import Superseded
from stepfold.scheduler.shared.state import shared_scope
from stepfold.scheduler.triggers import supervisor
from stepfold.scheduler.triggers.records import CONNECTIONS, TriggerId
from stepfold.store.interface import StoreError
from stepfold.store.rows import Write
from support import complete, node, running
from support.deployed import deploy, runs_of
from support.listening import connection, heard, listener, listening, until, working

EVENTS = {"events": ["init", "activate", "update"]}
TRIGGER = node("Ear", "n8nTrigger", 1, EVENTS)
EAR = TriggerId("ears", "Ear").name
LONG_WAIT = node("Pause", "wait", 1.1, {"amount": 1, "unit": "days"})


@pytest.fixture
def outlets(monkeypatch):
    """The trigger hands its outlet to the test, each time that it listens."""
    given = asyncio.Queue()

    async def listen(self, context, outlet):
        await outlet.opened()
        given.put_nowait(outlet)
        await outlet.closing.wait()

    monkeypatch.setattr(N8nTrigger, "listen", listen)
    monkeypatch.setattr(N8nTrigger, "outlasts_updates", True)
    return given


def counted(context):
    count = (context.host.shared.get("count") or 0) + 1
    context.host.shared.set("count", count)
    return [Item({"count": count})]


def test_the_n8n_trigger_fires_once_for_each_thing_that_happens(tmp_path):
    async def scenario():
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(TRIGGER))
            await heard(runtime, 1)
            await deploy(runtime, listener(TRIGGER, node("Changed")))
            await heard(runtime, 2)
        async with working(tmp_path / "test.db") as runtime:
            await heard(runtime, 3)
            await runtime.workflows.undeploy(["ears"])
            await until(lambda: CONNECTIONS.get(runtime.store, EAR).hash is None)
            await deploy(runtime, listener(node("Ear", "workflowTrigger", 1, EVENTS)))
            return await heard(runtime, 4)

    said = complete(scenario())
    assert [each["event"] for each in said] == [
        *("Workflow published", "Workflow updated", "Instance started", "Workflow activated")
    ]
    assert {each["workflow_id"] for each in said} == {"ears"}


def test_one_of_two_workers_listens_and_the_other_when_that_stops(tmp_path, outlets):
    async def scenario():
        first = working(tmp_path / "test.db")
        owner = (await first.__aenter__()).services.owner
        async with running(tmp_path / "test.db", SystemClock()) as onlooker:
            await deploy(onlooker, listener(TRIGGER))
            outlet = await outlets.get()
            async with working(tmp_path / "test.db") as second:
                await until(lambda: second.services.deployments.by_id)
                await outlet.start_run(counted)
                assert connection(second).listener == owner
                assert outlets.empty()

                await first.__aexit__(None, None, None)
                assert outlet.closing.is_set()
                await (await outlets.get()).start_run(counted)
                assert connection(second).listener == second.services.owner
                assert await heard(second, 2) == [{"count": 1}, {"count": 2}]

    complete(scenario())


def test_a_holder_that_is_replaced_just_before_its_commit_starts_nothing(tmp_path, outlets):
    async def scenario():
        async with working(tmp_path / "test.db") as runtime:

            def overtaken(context):
                taking = CONNECTIONS.put(
                    EAR, CONNECTIONS.get(runtime.store, EAR).taken_by("another", None)
                )
                assert runtime.store.write([Write(changes=[taking])], 1) == [None]
                return counted(context)

            await deploy(runtime, listener(TRIGGER))
            outlet = await outlets.get()
            with pytest.raises(Superseded):
                await outlet.start_run(overtaken)
            assert runs_of(runtime) == []
            assert runtime.store.record(shared_scope("ears"), "count") is None

            await outlets.get()  # the other has no lease
            assert not outlet.closing.is_set()

    complete(scenario())


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_commit_that_fails_or_goes_unanswered_still_makes_one_run(tmp_path, outlets, is_stored):
    async def scenario():
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(TRIGGER))
            outlet, write, tries = await outlets.get(), runtime.store.write, []

            def failing(writes, patience_s):
                tries.append(patience_s)
                if patience_s:
                    runtime.store.write = write
                    assert not (is_stored and any(write(writes, patience_s)))
                raise StoreError("the disk is full")

            runtime.store.write = failing
            run_id = await outlet.start_run(counted)
            assert len(tries) == 2
            assert await heard(runtime, 1) == [{"count": 1}]
            assert [each.id for each in runs_of(runtime)] == [run_id]

    complete(scenario())


def test_a_message_waits_for_room_but_is_not_dropped_by_a_stop(tmp_path, monkeypatch):
    async def listen(self, context, outlet):
        await outlet.start_run(counted)
        await asyncio.gather(outlet.start_run(counted), outlet.opened())

    async def scenario():
        async with working(tmp_path / "test.db", max_runs=1) as runtime:
            await deploy(runtime, listener(TRIGGER, node("Pause", "wait", 1.1, {"amount": 60})))
            await listening(runtime)
            assert len(runs_of(runtime)) == 1
        async with running(tmp_path / "test.db") as runtime:
            assert len(runs_of(runtime)) == 2

    monkeypatch.setattr(N8nTrigger, "listen", listen)
    complete(scenario())


def test_the_end_of_a_run_is_told_though_another_process_ends_it(tmp_path, outlets):
    async def scenario():
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(TRIGGER, LONG_WAIT))
            outlet = await outlets.get()
            ending = outlet.ending(run_id := await outlet.start_run(counted))
            await runtime.settled(run_id)
            assert not ending.done()
            async with running(tmp_path / "test.db", SystemClock()) as other:
                await other.ownership.cancel(run_id)
            assert await ending == "canceled"

    complete(scenario())


def test_a_change_of_the_trigger_closes_it_and_moving_it_does_not(tmp_path, outlets):
    async def scenario():
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(TRIGGER))
            outlet = await outlets.get()
            await deploy(runtime, listener(TRIGGER | {"position": [9, 9]}, node("Moved")))
            await outlet.start_run(counted)
            assert not outlet.closing.is_set()

            await deploy(runtime, listener(node("Ear", "n8nTrigger"), node("Changed")))
            await outlet.start_run(counted)
            assert outlet.closing.is_set()
            await (await outlets.get()).start_run(counted)
            await heard(runtime, 3)
            assert sorted(run.order[1] for run in runs_of(runtime)) == ["Changed", "Moved", "Moved"]

    complete(scenario())


def test_failures_are_logged_and_tried_again_after_growing_pauses(tmp_path, monkeypatch, caplog):
    faults, listen = [NodeError("No"), KeyError("bug")], N8nTrigger.listen

    async def failing(self, context, outlet):
        if faults:
            raise faults.pop(0)
        await listen(self, context, outlet)

    async def scenario():
        async with working(tmp_path / "test.db") as runtime:
            await deploy(runtime, listener(TRIGGER))
            await listening(runtime)
            assert connection(runtime).problem is None
            assert [each["event"] for each in await heard(runtime, 1)] == ["Workflow published"]

    monkeypatch.setattr(N8nTrigger, "listen", failing)
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_MS", 500)
    complete(scenario())
    assert "'Ear' in ears is not listening: No. Next try in 0 s" in caplog.text
    assert "is not listening: KeyError. Next try in 1 s" in caplog.text
