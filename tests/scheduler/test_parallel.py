"""Branches that run in parallel, with real nodes, a real database and a real service."""

import asyncio
import threading
from contextlib import closing
from random import Random

import pytest

from stepfold.audit.verify import verify
from stepfold.engine import events as e
from stepfold.engine import reasons
from stepfold.engine.errors import Refusal
from stepfold.engine.order.parallel import BUSY_MS
from stepfold.nodes.program import Program
from stepfold.nodes.sdk.json_input import items_from
from stepfold.store import open_store
from stepfold.store.rows import Append, Change, Write, summary_of
from support import Finished, code, complete, node, plan_of, run, running, setter, workflow
from support.audit import fold_all
from support.deployed import DAY_MS, deploy, work_off
from support.graphs import ITEMS, condition, merge, random_workflow, wait
from support.http import Answer, Server, request_node
from support.running import NOON

PATIENCE_S = 30


class StillClock:
    """It moves only when a test moves it, so a long Wait stays open while other branches go on."""

    def __init__(self, now=NOON):
        self.ms = now

    def now(self):
        return self.ms

    def alarm(self, at, ring):
        def jump():  # over the pauses that a run stays in memory for, but not past a busy node
            if 0 < at - self.ms < 60_000 and at - self.ms != BUSY_MS:
                self.ms = at
            ring()

        return asyncio.get_running_loop().call_later(0.002, jump)


def branches(*chains, links=(), nodes=(), width=8, **settings):
    """Each chain of nodes begins at Start, and is drawn below the one before."""
    drawn = [
        each | {"position": [200 * x, 100 * y]}
        for y, chain in enumerate(chains)
        for x, each in enumerate(chain, 1)
    ]
    within = [
        f"{source} > {each['name']}"
        for chain in chains
        for source, each in zip(["Start", *(n["name"] for n in chain)], chain, strict=False)
    ]
    settings = {"maxParallel": width, **settings}
    return workflow([*drawn, *nodes], [*within, *links], settings=settings)


def post(server, name, **settings):
    return request_node(f"{server.url}/{name}", method="POST") | {"name": name, **settings}


def paths(server):
    return sorted(request.path[1:] for request in server.requests)


def play(db, document, *deeds, clock=None):
    """Each deed is given the runtime and the run's id, and may give the id of a new run."""

    async def go():
        async with running(db, clock or StillClock()) as runtime, asyncio.timeout(PATIENCE_S):
            run_id, _ = await runtime.start(plan_of(document))
            await runtime.settled(run_id)
            results = [Finished(runtime.store, run_id)]
            for deed in deeds:
                done = await deed(runtime, run_id)
                run_id = done if isinstance(done, str) else run_id
                await work_off(runtime)
                results.append(Finished(runtime.store, run_id))
            assert verify(runtime.store, run_id).faults == []
            assert runtime.ownership.drivers == {}
            return results

    return complete(go())


def days_later(days):
    async def deed(runtime, _):
        runtime.services.clock.ms += days * DAY_MS

    return deed


def held_back(finished):
    deferred = (each for each in finished.events if isinstance(each, e.NodeDeferred))
    return {each.node: each.reason for each in deferred}


@pytest.mark.parametrize("order", ["v0", "v1"])
def test_three_calls_on_three_branches_are_in_flight_together(tmp_path, order):
    together = threading.Barrier(3, timeout=PATIENCE_S)
    with Server(lambda request: {"path": request.path, "n": together.wait() * 0}) as server:
        chains = ([post(server, name)] for name in "ABC")
        links = [f"{name} > Merge:{index}" for index, name in enumerate("ABC")]
        document = branches(*chains, nodes=[merge("Merge", 3)], links=links, executionOrder=order)
        [finished] = play(tmp_path / "db", document)
    assert [item["path"] for item in finished.json("Merge")] == ["/A", "/B", "/C"]


def test_no_more_steps_are_open_than_the_workflow_allows(tmp_path):
    document = branches(*([wait(name, 1, "days")] for name in "ABC"), width=2)
    first, second = play(tmp_path / "db", document, days_later(1))
    assert [step.node for step, _ in first.state.waits] == ["A", "B"]
    assert held_back(first) == {"C": reasons.NoRoom(2)}
    assert [step.node for step, _ in second.state.waits] == ["C"]


def test_a_wait_holds_up_only_its_own_branch_and_each_has_its_own_timer(tmp_path):
    document = branches(
        [wait("Long", 3, "days"), node("After long")],
        [wait("Short", 1, "days"), node("After short")],
        [node("At once")],
    )
    at_once, short, long = play(tmp_path / "db", document, days_later(1), days_later(2))
    assert (at_once.status, at_once.order) == ("waiting", ["Start", "At once"])
    assert at_once.state.wait_ends_at == NOON + DAY_MS
    assert (short.status, set(short.tasks) - set(at_once.tasks)) == (
        "waiting",
        {"Short", "After short"},
    )
    assert (long.status, long.state.last_task.node) == ("success", "At once")


def test_a_branch_that_feeds_a_join_goes_on_beside_it_and_a_lone_join_is_released(tmp_path):
    document = branches(
        [wait("Wait", 3, "days")],
        [node("B"), node("Beside")],
        [condition("If", "missing")],
        nodes=[merge("All", 3, position=[900, 900]), merge("Either"), node("Else")],
        links=[
            *("Wait > All:0", "B > All:1", "Either > All:2"),
            *("If:0 > Either:0", "If:1 > Else", "Else > Either:1"),
        ],
    )
    waiting, ended = play(tmp_path / "db", document, days_later(3))
    assert {"Beside", "Either"} <= set(waiting.tasks)
    assert len(ended.json("All")) == 3


SHARING = "$getWorkflowStaticData('global').n = 1; return [{}];"


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (node("A"), setter("B", {"a": "={{ $('A').isExecuted }}"}), reasons.ReadsNode("A", "Wait")),
        (node("A"), code("B", "const a = 'A'; return $(a).all();"), reasons.ReadsNode),
        (node("A"), code("B", "return ['A'].map($)[0].all();"), reasons.ReadsNode),
        (node("A"), setter("B", {"text": "Price in $ (USD), as of $(date)"}), None),
        (code("A", "return [{b: $('B').isExecuted}];"), node("B"), reasons.ReadByNode("A", "Wait")),
        (code("A", SHARING), code("B", SHARING), reasons.SharesState("static data", "A", "Wait")),
        (node("A"), setter("B", {"text": "A", "start": "={{ $('Start').item.json }}"}), None),
    ],
)
def test_a_node_waits_its_turn_if_it_depends_on_another_branch(tmp_path, first, second, reason):
    chains = [wait("Wait", 1, "days"), first], [second]
    waiting, ended = play(tmp_path / "wide", branches(*chains), days_later(1))
    _, in_order = play(tmp_path / "narrow", branches(*chains, width=1), days_later(1))
    found = held_back(waiting).get("B")
    assert reason in (found, type(found))
    assert ("B" in waiting.tasks) == (reason is None)
    assert [ended.json(name) for name in "AB"] == [in_order.json(name) for name in "AB"]


def test_a_failure_lets_earlier_branches_finish_and_a_retry_repeats_no_call(tmp_path):
    statuses = {"/Bad": iter([400, 200])}
    with Server(lambda r: Answer({}, next(statuses.get(r.path, iter([200]))))) as server:
        document = branches(
            [wait("Wait", 1, "days"), post(server, "Earlier")],
            [post(server, "Bad")],
            [post(server, "Later")],
            [wait("Pause", 1, "hours"), post(server, "Never")],
        )

        async def retry(runtime, run_id):
            assert "Never" not in paths(server)
            return await runtime.repairs.retry(run_id, "Ops")

        waiting, failed, retried = play(tmp_path / "db", document, days_later(1), retry)
    assert (waiting.status, failed.status, retried.status) == ("waiting", "error", "success")
    assert failed.state.finished.reason == reasons.NodeFailed("Bad")
    assert held_back(failed)["Never"] == reasons.AfterFailure("Bad")
    assert paths(server) == ["Bad", "Bad", "Earlier", "Later", "Never"]


def test_a_failure_waits_for_the_calls_of_later_branches(tmp_path):
    has_failed = threading.Event()

    def answer(request):
        if request.path == "/Slow":
            has_failed.wait(PATIENCE_S)
        else:
            server.wait_for(2)
        return Answer({}, 400 if request.path == "/Bad" else 200)

    def listen(_, entries):
        if any(isinstance(entry.event, e.ResultDeferred) for entry in entries):
            has_failed.set()

    async def go(document):
        async with running(tmp_path / "db", StillClock()) as runtime:
            runtime.listeners.append(listen)
            run_id, _ = await runtime.start(plan_of(document))
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    with Server(answer) as server:
        failed = complete(go(branches([post(server, "Bad")], [post(server, "Slow"), node("Not")])))
    assert (failed.status, set(failed.tasks)) == ("error", {"Start", "Bad", "Slow"})


@pytest.mark.parametrize(("step", "again"), [(1, "ABC"), (2, "BC"), (3, "C"), (4, "")])
def test_a_fork_keeps_the_calls_of_the_steps_up_to_its_own(tmp_path, step, again):
    def answer(_):
        server.wait_for(3)
        return {}

    with Server(answer) as server:
        document = branches(*([post(server, name)] for name in "ABC"))
        _, fork = play(tmp_path / "db", document, lambda r, run: r.repairs.fork(run, step, "Ops"))
    assert (fork.status, sorted(fork.order)) == ("success", ["A", "B", "C", "Start"])
    assert paths(server) == sorted("ABC" + again)


def test_a_fork_of_a_retry_keeps_the_calls_that_the_retry_made(tmp_path):
    statuses = iter([400, 200])

    def answer(request):
        server.wait_for(2)
        return Answer({}, next(statuses) if request.path == "/A" else 200)

    with Server(answer) as server:
        *_, fork = play(
            tmp_path / "db",
            branches([post(server, "A")], [wait("Wait", 0.001), post(server, "B")]),
            lambda runtime, run_id: runtime.repairs.retry(run_id, "Ops"),
            lambda runtime, run_id: runtime.repairs.fork(run_id, 2, "Ops"),
        )
    assert (fork.status, paths(server)) == ("success", ["A", "A", "B", "B"])


def test_a_fork_verifies_though_it_keeps_only_some_of_what_came_after_its_step(tmp_path):
    statuses = iter([400, 200])
    with Server(lambda _: Answer({}, next(statuses))) as server:
        document = branches(
            [wait("Wait", 0.5)],
            [post(server, "A", retryOnFail=True)],
            [setter("Reader", {"a": "={{ $('A').isExecuted }}"})],
            [node("Last")],
        )
        _, fork = play(tmp_path / "db", document, lambda r, run: r.repairs.fork(run, 3, "Ops"))
    assert (fork.status, paths(server)) == ("success", ["A", "A"])


def test_a_run_with_two_open_waits_can_be_moved_and_woken_one_wait_at_a_time(tmp_path):
    def version(text):
        document = branches(*([wait(n, 3, "days"), setter(f"{n}2", {"v": text})] for n in "AB"))
        if text == "new":  # the run keeps its width
            del document["settings"]["maxParallel"]
        return document

    async def move(runtime, run_id):
        await runtime.repairs.move(run_id, Program(plan_of(version("new")).program.workflow), "Ops")
        with pytest.raises(Refusal, match="is not waiting at 'C'"):
            await runtime.repairs.resume(run_id, now=True, node="C")
        await runtime.repairs.resume(run_id, now=True, node="B")

    _, moved, ended = play(tmp_path / "db", version("old"), move, days_later(3))
    assert (moved.status, moved.json("B2"), "A" in moved.tasks) == (
        "waiting",
        [{"v": "new"}],
        False,
    )
    assert ended.json("A2") == [{"v": "new"}]


def test_two_sub_workflows_run_at_once(tmp_path):
    trigger = node("Start", "executeWorkflowTrigger", 1)
    child = workflow([trigger, wait("Wait", 1, "days")], ["Start > Wait"], id="child")
    calls = ([node(name, "executeWorkflow", 1, {"workflowId": "child"})] for name in "AB")

    async def go():
        async with running(tmp_path / "db", clock := StillClock()) as runtime:
            await deploy(runtime, child)
            run_id, _ = await runtime.start(plan_of(branches(*calls)))
            await work_off(runtime)
            assert len(Finished(runtime.store, run_id).state.children) == 2
            assert runtime.ownership.drivers == {}
            clock.ms += DAY_MS
            await work_off(runtime)
            return Finished(runtime.store, run_id)

    assert complete(go()).status == "success"


def test_a_lost_race_for_static_data_leaves_no_call_of_another_branch_in_doubt(tmp_path):
    def answer(_):
        has_counted.wait(PATIENCE_S)
        with closing(open_store(str(tmp_path / "db"), "write")) as store:
            rival = Change("shared/test", "static/global", b'{"n":10}')
            store.write([Write(changes=[rival])], PATIENCE_S)
        return {}

    async def go(document):
        async with running(tmp_path / "db", StillClock()) as runtime:
            read = runtime.store.record

            def noting(scope, name):
                found = read(scope, name)
                if name == "static/global":
                    has_counted.set()
                return found

            runtime.store.record = noting
            run_id, _ = await runtime.start(plan_of(document))
            await runtime.settled(run_id)
            return Finished(runtime.store, run_id)

    has_counted = threading.Event()
    count = (
        "const kept = $getWorkflowStaticData('global'); kept.n = (kept.n ?? 0) + 1; return kept;"
    )
    with Server(answer) as server:
        finished = complete(go(branches([post(server, "Charge")], [code("Count", count)])))
    assert (finished.json("Count"), paths(server)) == ([{"n": 11}], ["Charge"])


def items_of(finished):
    """Each node's runs, without when they were made."""
    return {
        name: [(task["source"], task.get("data"), task["executionStatus"]) for task in tasks]
        for name, tasks in finished.tasks.items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_random_workflows_give_the_same_items_at_width_8_wherever_they_are_killed(seed, tmp_path):
    random, cuts = Random(seed), set()

    def answer(request):
        server.closing.wait(random.random() / 50)  # so the replies come in any order
        return {"n": len(request.body), "is_odd": True, "is_small": len(request.path) % 2 == 0}

    def reader(name):
        return setter(name, {name: "={{ $('Start').first().json.n }} {{ $runIndex }}"})

    async def to_its_end(db, clock, start):
        async with running(db, clock) as runtime:
            runtime.listeners.append(lambda _, entries: cuts.update(e.seq for e in entries[-1:]))
            run_id = await start(runtime)
            await runtime.settled(run_id)
            assert verify(runtime.store, run_id).faults == []
            return Finished(runtime.store, run_id)

    async def start(runtime):
        return (await runtime.start(plan_of(wide), items_from(ITEMS)))[0]

    async def recover(runtime):
        """The database is as a process leaves it that is killed after that commit."""
        with closing(open_store(str(tmp_path / "whole"), "read")) as source:
            identity, rows = source.run(whole.id).identity, list(source.events(whole.id))[:cut]
            payloads = {name: source.payload(whole.id, name) for name in source.digests(whole.id)}
            left = Append(identity, "a dead owner", 0, rows, summary_of(state), payloads)
            workflows = {state.workflow: source.workflow(state.workflow)}
        await runtime.services.writer.write(Write([left], workflows=workflows))
        return whole.id

    with Server(answer) as server:
        extra = [lambda name: post(server, name)] * 4 + [reader]
        narrow = random_workflow(random, extra, may_fail=False, reach=8)
        wide = narrow | {"settings": narrow["settings"] | {"maxParallel": 8}}
        expected = run(narrow, ITEMS)
        results = [whole := complete(to_its_end(tmp_path / "whole", StillClock(), start))]
        for cut in random.sample(sorted(cuts)[:-1], min(4, len(cuts) - 1)):
            state = fold_all(whole.entries[:cut])
            clock = StillClock(state.updated_at)
            results.append(complete(to_its_end(tmp_path / str(cut), clock, recover)))
    for result in results:
        assert items_of(result) == items_of(expected)
        assert (result.status, result.state.node) == (expected.status, expected.state.node)
