import pytest

from stepfold.audit.search import Search, find_runs
from stepfold.engine.errors import Refusal
from stepfold.scheduler.worker import Worker
from stepfold.store.rows import RunFilter
from support import Finished, VirtualClock, chain, complete, node, plan_of, run, running, setter
from support.graphs import failing, wait

DAY_MS = 86_400_000


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


async def swept(runtime, run_id):
    await Worker(runtime.ownership).sweep()
    await runtime.idle()
    return Finished(runtime.store, run_id)


def test_a_moved_run_keeps_its_timer_and_goes_on_under_the_new_version(db):
    waiting = run(chain(wait("Wait", 3, "days"), failing("Send")), db=db)
    mended = plan_of(chain(wait("Wait", 9, "days"), setter("Send", {"sent": "yes"}))).program
    unfit = plan_of(chain(wait("Renamed", 3, "days"))).program

    async def scenario():
        async with running(db, role="receiver") as runtime:
            with pytest.raises(Refusal, match="'Wait' is pending"):
                await runtime.repairs.move(waiting.id, unfit, "Ops")
            await runtime.repairs.move(waiting.id, mended, "Ops")
        clock = VirtualClock(waiting.state.wait_ends_at - 1)
        async with running(db, clock) as runtime:
            assert (await swept(runtime, waiting.id)).status == "waiting"
            clock.ms += 1
            return await swept(runtime, waiting.id)

    finished = complete(scenario())
    assert finished.json() == [{"sent": "yes"}]
    assert sum(line.endswith("of its workflow by Ops") for line in finished.history) == 1


def test_a_paused_workflow_accepts_runs_and_holds_them_until_it_is_unpaused(db):
    document = chain(wait("Wait", 1, "days"), node("Send"))
    earlier = run(document, db=db)

    async def scenario():
        async with running(db, VirtualClock(earlier.state.wait_ends_at)) as runtime:
            await runtime.workflows.set_paused("test", "Ops", is_paused=True)
            new, _ = await runtime.start(plan_of(document))
            held = [await swept(runtime, run_id) for run_id in (earlier.id, new)]
            assert [(each.status, each.order) for each in held] == [
                ("waiting", ["Start"]),
                ("new", []),
            ]
            assert held[0].history[-1] == "Run is held: Ops has paused its workflow"
            with pytest.raises(Refusal, match="goes on by itself"):
                await runtime.repairs.release(new, "Ops")

            await runtime.workflows.set_paused("test", "Ops", is_paused=False)
            assert (await swept(runtime, earlier.id)).order == ["Start", "Wait", "Send"]
            assert (await swept(runtime, new)).state.node == "Wait"
            assert [entry.is_paused for entry in runtime.workflows.pause_log()] == [True, False]

    complete(scenario())


def test_runs_are_found_by_error_node_and_execution_data(db):
    def order(customer):
        data = {"dataToSave": {"values": [{"key": "customer", "value": customer}]}}
        return node("Label", "executionData", 1, data)

    good = run(chain(order("c1")), db=db)
    failed = run(chain(order("c2"), failing("Charge")), db=db)
    endless = run(chain(node("A"), node("B")), db=db, max_steps=2)

    async def found(**search):
        async with running(db) as runtime:
            return [row.identity.id for row in find_runs(runtime.store, Search(**search))]

    assert complete(found()) == [endless.id, failed.id, good.id]
    assert complete(found(labels={"customer": "c1"})) == [good.id]
    assert (
        complete(found(error="REFUSED"))
        == complete(found(rows=RunFilter(node="Charge")))
        == [failed.id]
    )
    assert complete(found(error="limit of 2 steps")) == [endless.id]
    assert complete(found(error="refused", labels={"customer": "c1"})) == []
