from random import Random

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.loading.pin_data import pinned_items
from support import Finished, chain, code, complete, node, plan_of, run, running, setter, workflow
from support.graphs import ITEMS, failing, loop, merge, random_workflow, wait
from support.http import Answer, Server, request_node


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


def branch(db, start):
    """The run that `start` makes, at rest."""

    async def scenario():
        async with running(db) as runtime:
            run_id = await start(runtime)
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    return complete(scenario())


def fork(db, origin, step, document=None, pins=None):
    program = document and plan_of(document).program
    pinned = {name: pinned_items(name, items) for name, items in (pins or {}).items()}
    return branch(db, lambda runtime: runtime.repairs.fork(origin.id, step, "Ops", program, pinned))


def retry(db, origin, document=None):
    program = document and plan_of(document).program
    return branch(db, lambda runtime: runtime.repairs.retry(origin.id, "Ops", program))


def outcome(finished):
    tasks = {
        name: [(t["executionIndex"], t["source"], t.get("data"), t.get("error")) for t in tasks]
        for name, tasks in finished.tasks.items()
    }
    return finished.status, finished.state.finished, tasks


@pytest.mark.parametrize("seed", range(25))
def test_a_fork_at_any_step_ends_like_the_original(seed, db):
    original = run(random_workflow(Random(seed)), ITEMS, db=db)
    for step in range(original.state.pops + 1):
        assert outcome(fork(db, original, step)) == outcome(original), step


def test_a_fork_draws_the_same_random_numbers(db):
    original = run(chain(code("Draw", "return [{ n: Math.random() }]")), db=db)
    assert fork(db, original, 1).json() == original.json()


def test_a_fork_in_a_loop_repeats_no_call_before_its_step(db):
    with Server(lambda request: request.query) as server:
        fetch = request_node(f"={server.url}/?n={{{{ $json.n }}}}")
        links = ["Start > Loop", "Loop:1 > Fetch", "Fetch > Loop", "Loop:0 > End"]
        original = run(workflow([loop("Loop"), fetch, node("End")], links), ITEMS, db=db)
        forked = fork(db, original, 5)
    assert [request.query["n"] for request in server.requests] == list("012323")
    assert forked.json() == original.json()
    assert branch(db, lambda _: _same(original.id)).events == original.events


async def _same(run_id):
    return run_id


def test_a_fork_follows_the_edited_workflow_and_its_pins(db):
    original = run(chain(setter("A", {"a": "old"}), failing("B"), node("C")), db=db)
    edited = chain(setter("A", {"a": "new"}), node("Added"), failing("B"), node("C"))
    forked = fork(db, original, 2, edited, {"B": [{"b": 1}]})
    assert forked.order == ["Start", "A", "Added", "B", "C"]
    assert (forked.json("Added"), forked.json()) == ([{"a": "old"}], [{"b": 1}])
    assert fork(db, forked, 2).order == forked.order


def test_a_fork_at_a_wait_keeps_its_time(db):
    original = run(chain(wait("Wait", 3, "days")), db=db)
    assert fork(db, original, 2).state.waits[0][1] == original.state.waits[0][1]


def test_a_workflow_that_does_not_fit_is_refused(db):
    links = ["Start > Merge:0", "Start > A", "A > Merge:1"]
    original = run(workflow([node("A"), merge("Merge")], links), db=db)
    wider = workflow([node("A"), merge("Merge", 3)], [*links, "A > Merge:2"])
    with pytest.raises(Refusal, match="'Merge' has items waiting for 2 inputs"):
        fork(db, original, 2, wider)
    with pytest.raises(Refusal, match="step 4 is out of range"):
        fork(db, original, 4)


def test_a_fork_changes_only_its_own_static_data(db):
    count = (
        "const data = $getWorkflowStaticData('global'); return [{ n: data.n = (data.n ?? 0) + 1 }]"
    )
    document = chain(code("First", count), code("Second", count))
    original = run(document, db=db)
    assert fork(db, original, 1).json() == [{"n": 4}]
    assert run(document, db=db).json("First") == [{"n": 3}]


def test_a_retry_repeats_only_the_failed_calls_and_only_once(db):
    broken = {"1", "3"}

    def answer(request):
        return Answer(request.query, 500 if request.query["n"] in broken else 200)

    def called_since(count):
        return sorted(request.query["n"] for request in server.requests[count:])

    with Server(answer) as server:
        fetch = request_node(f"={server.url}/?n={{{{ $json.n }}}}", method="POST")
        original = run(chain(fetch), ITEMS, db=db)
        assert (original.status, called_since(0)) == ("error", list("0123"))
        broken.remove("1")
        assert (retry(db, original).status, called_since(4)) == ("error", ["1", "3"])
        broken.clear()
        retried = retry(db, original)
        assert called_since(6) == ["3"]

    assert retried.json() == [{"n": n} for n in "0123"]
    with pytest.raises(Refusal, match=f"already been retried, as run {retried.id}"):
        retry(db, original)
    with pytest.raises(Refusal, match="has not failed"):
        retry(db, retried)


def test_a_retry_has_all_the_nodes_tries_again(db):
    original = run(chain(failing("Fail", retryOnFail=True, maxTries=2)), db=db)
    tries = [line for line in retry(db, original).history if "is due" in line]
    assert [line.split("Try ")[1][:6] for line in tries] == ["2 of 2", "4 of 4"]


def test_a_retry_under_a_mended_workflow_keeps_the_failed_steps_good_calls(db):
    with Server(lambda request: {"paid": True}) as server:
        call = (
            f"const r = await this.helpers.httpRequest({{ url: '{server.url}', method: 'POST' }});"
        )
        original = run(chain(code("Pay", call + "return [r.no.such]")), db=db)
        retried = retry(db, original, chain(code("Pay", call + "return [r]")))
    assert (original.status, retried.json(), len(server.requests)) == ("error", [{"paid": True}], 1)
