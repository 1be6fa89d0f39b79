from stepfold.engine.outcomes import Cancel, Hold
from stepfold.engine.reasons import Suspected
from stepfold.store.rows import Claim, Write
from support import chain, complete, plan_of, running
from support.deployed import work_off
from support.graphs import wait


def test_a_suspect_that_was_claimed_without_an_answer_still_hears_its_messages(tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            run_id, _ = await runtime.start(plan_of(chain(wait("Wait", 1, "days"))))
            await runtime.settled(run_id)
            await runtime.ownership.post(run_id, Hold(Suspected(3)))
            await runtime.settled(run_id)

            runtime.services.is_draining = True  # so that the message stays unread
            await runtime.ownership.post(run_id, Cancel("Ops"))
            await runtime.idle()
            runtime.services.is_draining = False
            runtime.store.write([Write(claims=[Claim(run_id, runtime.services.owner, None)])], 1)
            runtime.ownership.dropped.add(run_id)
            await work_off(runtime)
            return runtime.row(run_id).summary.status

    assert complete(scenario()) == "canceled"
