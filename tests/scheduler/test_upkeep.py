"""Pruning, erasing and backups, on runs that really ran."""

import asyncio
from contextlib import closing

import msgspec
import pytest

from stepfold.engine.errors import Refusal
from stepfold.engine.outcomes import PROCEED, Hold, Release
from stepfold.engine.reasons import Imported, Restored
from stepfold.nodes.sdk.json_input import items_from
from stepfold.runs.run import StoredRun
from stepfold.scheduler.drive.reusing import open_reusing
from stepfold.scheduler.drive.starting import begin_run, draft_run
from stepfold.scheduler.shared.state import private_scope
from stepfold.scheduler.upkeep import pruning
from stepfold.scheduler.upkeep.backup import back_up
from stepfold.scheduler.upkeep.erasing import request
from stepfold.scheduler.upkeep.pruning import Retention
from stepfold.scheduler.vault.key import Key
from stepfold.scheduler.worker import Worker
from stepfold.store import open_store
from stepfold.store.log_format import chain as link_of
from stepfold.store.rows import Change, Post, RunFilter, Write, summary_of
from support import Finished, VirtualClock, chain, complete, node, plan_of, running
from support.rows import stored_run

PLAIN = chain(node("A"), node("B"))
WAITS = chain(node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"}), node("B"))
FAILS = chain(node("Stop", "stopAndError", 1, {"errorMessage": "no"}))


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture
def store(db):
    with closing(open_store(str(db), "create")) as opened:
        yield opened


@pytest.fixture
def in_runtime(db):
    def call(test):
        async def go():
            async with running(db) as runtime:
                await test(runtime)

        complete(go())

    return call


async def ran(runtime, document, key=None):
    run_id, _ = await runtime.start(plan_of(document), items_from({"n": 1}), key)
    await runtime.settled(run_id)
    return run_id


async def forked(runtime, run_id, step=1):
    fork = await runtime.repairs.fork(run_id, step, "me")
    await runtime.settled(fork)
    return fork


def erase(store, *names):
    return request.erase(store, [store.run(name) for name in names], "me", Key(store.path))


def left(store):
    return sorted(row.identity.id for row in store.runs(RunFilter()))


def pruned(store, now=1000, **retention):
    batches = pruning.prune(store, Retention(**retention), now)
    return sorted(row.identity.id for batch in batches for row in batch)


@pytest.mark.parametrize(
    ("retention", "gone"),
    [
        ({"ended_ms_ago": 700}, "ab"),
        ({"ended_ms_ago": 0}, "abcd"),
        ({"keep": 1}, "abc"),
        ({"keep": 0}, "abcd"),
        ({"keep": 9}, ""),
        ({"keep": 3, "ended_ms_ago": 700}, "a"),
        ({"keep": 1, "ended_ms_ago": 700}, "ab"),
        ({"keep": 1, "workflow": "other"}, "b"),
    ],
)
def test_pruning_takes_only_finished_runs_that_every_limit_allows(store, retention, gone):
    runs = [
        stored_run("w", "waiting", at=0),
        stored_run("a", "success", at=100),
        stored_run("b", "error", at=200, workflow="other"),
        stored_run("c", "canceled", at=300, workflow="other"),
        stored_run("d", "success", at=400),
        stored_run("x", "running", at=0),
        stored_run("y", "new", at=0),
    ]
    store.write([Write(runs)], 5)
    assert pruned(store, **retention) == list(gone)
    assert left(store) == sorted(set("abcdwxy") - set(gone))


def test_pruning_goes_through_many_pages_in_small_commits(store):
    names = [f"{n:04}" for n in range(1200)]
    store.write([Write([stored_run(name) for name in names])], 5)
    sizes = [len(batch) for batch in pruning.prune(store, Retention(keep=550), 0)]
    assert (sum(sizes), left(store)) == (650, names[650:])
    assert max(sizes) <= pruning.RUNS_PER_BATCH


def test_a_key_outlives_its_run_whether_pruned_or_erased(in_runtime, store):
    async def test(runtime):
        first = await ran(runtime, PLAIN, "k")
        erase(store, first)
        assert await runtime.start(plan_of(PLAIN), key="k") == (first, False)
        assert pruned(store, keep=0) == [first]
        assert await runtime.start(plan_of(PLAIN), key="k") == (first, False)

    in_runtime(test)


def test_a_fork_outlives_its_origin_and_takes_its_private_state_along(in_runtime, store):
    async def test(runtime):
        origin = await ran(runtime, PLAIN)
        fork = await forked(runtime, origin)
        store.write([Write(changes=[Change(private_scope(fork), "seen", b"1")])], 5)
        assert pruned(store, keep=1) == [origin]
        assert Finished(store, fork).json() == [{"n": 1}]
        assert store.records(private_scope(fork))
        assert pruned(store, keep=0) == [fork]
        assert not store.records(private_scope(fork))

    in_runtime(test)


def test_a_fork_stays_while_its_retry_needs_its_private_state(in_runtime, store):
    async def test(runtime):
        origin = await ran(runtime, WAITS)
        fork = await forked(runtime, origin)
        retries = []
        for stopped in (origin, fork):
            await runtime.ownership.cancel(stopped)
            retries.append(await runtime.repairs.retry(stopped, "me"))
            await runtime.settled(retries[-1])
        assert pruned(store, keep=0) == [origin]
        await runtime.ownership.cancel(retries[1])
        assert pruned(store, keep=0) == sorted([fork, retries[1]])

    in_runtime(test)


def test_a_service_prunes_by_itself_only_if_it_is_told_to(in_runtime, store):
    async def test(runtime):
        names = [await ran(runtime, PLAIN) for _ in range(3)]
        async with runtime.upkeep.pruning(Retention()):
            await asyncio.sleep(0.02)
        async with asyncio.timeout(30), runtime.upkeep.pruning(Retention(keep=1)):
            while store.run(names[0]):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        assert left(store) == names[2:]

    in_runtime(test)


def test_erasing_names_every_run_that_still_has_a_copy(in_runtime, store):
    def copies(*names):
        found = erase(store, *names).copies
        return {(each.id, each.relation, each.of) for each in found}

    async def test(runtime):
        await ran(runtime, FAILS)
        origin = await ran(runtime, FAILS)
        fork = await forked(runtime, origin)
        retry = await runtime.repairs.retry(origin, "me")
        partial = open_reusing(runtime.services, plan_of(FAILS), store.run(origin).identity, None)
        await runtime.ownership.launch(partial)
        await runtime.idle()
        store.write([Write([stored_run("child", parent=fork)])], 5)
        assert copies(origin) == {
            (fork, "fork", origin),
            (retry, "retry", origin),
            (partial.id, "relative", origin),
            ("child", "child", fork),
        }
        assert copies("child") == {(fork, "parent", "child"), (retry, "retry", origin)}
        assert copies(fork, retry, partial.id) == set()
        with pytest.raises(Refusal, match="erased"):
            await runtime.repairs.fork(origin, 1, "me")

    in_runtime(test)


def test_nothing_is_erased_if_one_of_the_runs_is_unfinished(in_runtime, store):
    async def test(runtime):
        names = [await ran(runtime, PLAIN), await ran(runtime, WAITS)]
        with pytest.raises(Refusal, match=f"{names[1]} has not finished"):
            erase(store, *names)
        assert Finished(store, names[0]).json() == [{"n": 1}]

    in_runtime(test)


def test_a_restored_backup_holds_every_unfinished_run_until_it_is_released(db, store, tmp_path):
    copy, clock = tmp_path / "copy.db", VirtualClock()

    async def before():
        async with running(db, clock) as runtime:
            names = [await ran(runtime, WAITS) for _ in range(2)]
            await runtime.ownership.post(names[1], Hold(Imported()))
            await runtime.delivered(names[1])
            await runtime.idle()
            release = Post(names[1], msgspec.json.encode(Release("me")))
            store.write([Write(posts=[release])], 5)
            for steps in (0, 1):  # stored, and then not driven: as if its owner had died
                run = begin_run(draft_run(runtime.services, plan_of(PLAIN), "cli"), None)
                for _ in range(steps):
                    run.decide(PROCEED)
                await run.commit()
                names.append(run.id)
            await ran(runtime, PLAIN)
            assert back_up(store, copy, clock.now()) == 4
            assert not store.census(0).held.get("Restored")
            return names

    async def after(names):
        clock.ms += 2 * 86_400_000
        async with running(copy, clock) as runtime:
            for name in names:
                row, run = runtime.row(name), StoredRun(runtime.store, runtime.row(name).identity)
                assert (run.replay().state.held, summary_of(run.state)) == (Restored(), row.summary)
                *_, previous, last = runtime.store.events(name)
                assert last.step == run.state.step
                assert last.hash == link_of(
                    previous.hash, last.seq, last.step, last.type, last.at, last.body
                )
            await Worker(runtime.ownership).sweep()
            for name in names:
                await runtime.settled(name)
            assert runtime.store.census(clock.now()).held == {"Restored": 4}
            for name in names:
                await runtime.repairs.release(name, "me")
                await runtime.settled(name)
                assert Finished(runtime.store, name).status == "success"

    complete(after(complete(before())))


def test_a_backup_overwrites_nothing_and_leaves_nothing_else_behind(store, tmp_path):
    folder = tmp_path / "backups"
    with pytest.raises(Refusal, match="cannot write"):
        back_up(store, folder / "one.db", 0)
    folder.mkdir()
    back_up(store, folder / "one.db", 0)
    for taken in (folder / "one.db", store.path):
        with pytest.raises(Refusal, match="exists already"):
            back_up(store, taken, 0)
    assert [(path.name, path.stat().st_mode & 0o777) for path in folder.iterdir()] == [
        ("one.db", 0o600)
    ]
