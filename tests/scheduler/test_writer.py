import asyncio

import pytest

from stepfold.engine.events import RunReleased
from stepfold.nodes.sdk.items import Item
from stepfold.scheduler import writer
from stepfold.scheduler.drive.starting import begin_run, draft_run
from stepfold.scheduler.writer import Unwritable
from stepfold.store import open_store
from stepfold.store.interface import StoreError
from stepfold.store.rows import RunFilter, Write
from support import chain, complete, node, plan_of, running, workflow
from support.deployed import call, callee, deploy, work_off
from support.http import Server, request_node
from support.running import Finished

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


def test_a_reply_goes_to_no_later_round_when_the_answer_to_its_commit_is_lost(tmp_path):
    db = tmp_path / "test.db"
    store = open_store(str(db), "create")
    write, lost = store.write, []

    def losing_one_answer(writes, patience_s):
        kinds = {row.type for each in writes for append in each.appends for row in append.events}
        conflicts = write(writes, patience_s)
        if {"CallFinished", "CallStarted"} <= kinds and not lost:
            lost.append(writes)
            raise StoreError("the answer is lost")
        return conflicts

    store.write = losing_one_answer

    async def scenario(url):
        each = node("Loop", "splitInBatches", 3)
        get = request_node(f"={url}/{{{{ $json.n }}}}") | {"name": "Get"}
        links = ["Start > Loop", "Loop:1 > Get", "Get > Loop", "Loop:0 > End"]
        async with running(db, store=store) as runtime:
            plan = plan_of(workflow([each, get, node("End")], links))
            run_id, _ = await runtime.start(plan, [Item({"n": 0}), Item({"n": 1})])
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id).json()

    with Server(lambda request: {"path": request.path}) as server:
        assert complete(scenario(server.url)) == [{"path": "/0"}, {"path": "/1"}]
    assert lost


def test_a_child_goes_on_when_the_answer_to_its_commit_is_lost_and_its_parent_is_dropped(tmp_path):
    db = tmp_path / "test.db"
    store = open_store(str(db), "create")
    write = store.write

    async def scenario():
        async with running(db, store=store) as runtime:

            def losing_the_answer(writes, patience_s):
                conflicts = write(writes, patience_s)
                if any(append.identity.parent for each in writes for append in each.appends):
                    store.write = write
                    [(driver, _)] = runtime.ownership.drivers.values()
                    driver.run.fault = StoreError("a read has failed meanwhile")
                    raise StoreError("the answer is lost")
                return conflicts

            def losing_in_a_thread(writes, patience_s):
                if not patience_s:  # so the writer tries once more, and then waits
                    raise StoreError("the database is busy")
                return losing_the_answer(writes, patience_s)

            await deploy(runtime, callee("child", node("Work")))
            store.write = losing_in_a_thread
            run_id, _ = await runtime.start(plan_of(chain(call("child", wait=False))), None)
            await asyncio.wait([runtime.ownership.drivers[run_id][1]])
            await work_off(runtime)
            return [row.summary.status for row in store.runs(RunFilter(parent=run_id))]

    assert complete(scenario()) == ["success"]


def test_a_commit_that_was_put_off_still_waits_for_the_disk():
    synced = []

    class Store:
        def write(self, writes, patience_s):
            synced.append(writes[0].is_synced)
            if len(synced) <= 2:  # on the loop, and then in a thread
                raise StoreError("the database is busy")
            return [None] * len(writes)

    class Run:
        is_promised = True

        def take(self):
            return Write()

        def settle(self, write, fault):
            pass

    async def scenario():
        shared, run = writer.Writer(Store(), gather_s=0), Run()
        before_a_call = asyncio.create_task(shared.commit(run))
        while not shared.stalled:  # noqa: ASYNC110
            await asyncio.sleep(0)
        await asyncio.gather(before_a_call, shared.commit(run, is_synced=False))

    complete(scenario())
    assert synced == [True, True, True]
