"""Runs with many items or large files: they work as small ones do, and hold up no other."""

import asyncio
import gc
import random
import sqlite3
import threading
import weakref
from contextlib import closing

import pytest

from stepfold.audit.verify import verify
from stepfold.nodes.builtin.data import sort
from stepfold.nodes.builtin.data.limit import Limit
from stepfold.nodes.sdk import threads
from stepfold.nodes.sdk.context import Context
from stepfold.nodes.sdk.items import Item
from stepfold.nodes.sdk.permissions import Permissions
from stepfold.nodes.sdk.threads import MANY_ITEMS
from stepfold.runs import payloads
from stepfold.store import open_store
from support import chain, complete, node, plan_of, run, run_node, running, setter, workflow
from support.deployed import call, callee, deploy
from support.graphs import wait
from support.running import Finished
from support.workflows import START

MANY = [{"n": n, "text": f"{n:0600}"} for n in range(MANY_ITEMS + 1)]


def test_an_output_over_the_limit_fails_its_node_and_is_not_stored(monkeypatch, tmp_path):
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH) > payloads.MAX_STORED_JSON_BYTES
    monkeypatch.setattr(payloads, "MAX_STORED_JSON_BYTES", 5_000_000)
    split = node("Split", "splitOut", 1, {"fieldToSplitOut": "rows", "include": "allOtherFields"})
    given = [{"text": "a" * 500_000, "rows": [*range(100_000)]}]  # 50 GB, if it were all built

    finished = run(chain(split), given, db=tmp_path / "test.db")
    assert (finished.status, finished.order[-1]) == ("error", "Split")
    assert "over the limit of 5 MB" in finished.error
    with closing(open_store(str(tmp_path / "test.db"), "read")) as store:
        stored = [store.payload(finished.id, each) for each in store.digests(finished.id)]
    assert sum(map(len, stored)) < 3_000_000


WIDE = {f"field {n}": n for n in range(7000)}


def test_items_that_would_have_too_many_fields_are_never_made():
    split = node("Split", "splitOut", 1, {"fieldToSplitOut": "rows", "include": "allOtherFields"})
    assert "40,000,000 fields" in run_node(split, [WIDE | {"rows": [0] * 7000}]).error

    merge = node("Merge", "merge", 3, {"mode": "combine", "combineBy": "combineAll"})
    document = workflow([START, merge], ["Start > Merge:0", "Start > Merge:1"])
    assert "40,000,000 fields" in run(document, [{f"{n}": n for n in range(30)}] * 1000).error


@pytest.mark.parametrize("copied", ["{{ %s.rows }}", "Dear {{ %s.text }}"])
def test_an_expression_that_copies_much_for_each_item_is_stopped_early(copied, monkeypatch):
    monkeypatch.setenv("STEPFOLD_CODE_MEMORY_MB", "2")
    split = node("Split", "splitOut", 1, {"fieldToSplitOut": "rows"})
    copy = setter("Copy", {"all": "=" + copied % "$('Start').first().json"})
    finished = run(chain(split, copy), [{"rows": [{"n": 1}] * 500, "text": "a" * 20_000}])
    assert "would take more than 2 MB" in finished.error


def test_other_runs_go_on_while_a_node_computes_on_many_items(monkeypatch, tmp_path):
    is_computing, may_end, limit = threading.Event(), threading.Event(), Limit.run

    async def slow_limit(self, context):
        is_computing.set()
        assert may_end.wait(30)
        return await limit(self, context)

    monkeypatch.setattr(Limit, "run", slow_limit)

    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            plan = plan_of(chain(node("First", "limit")))
            large, _ = await runtime.start(plan, [*map(Item, MANY)])
            await asyncio.to_thread(is_computing.wait)
            small, _ = await runtime.start(plan_of(chain(setter("Set", {"a": "={{ 1 + 1 }}"}))))
            await runtime.settled(small)
            meanwhile = [runtime.row(each).summary.status for each in (small, large)]
            may_end.set()
            await runtime.settled(large)
            return meanwhile[0], meanwhile[1] == "success", Finished(runtime.store, large).json()

    assert complete(scenario()) == ("success", False, MANY[:1])


def test_many_items_pass_through_javascript_a_child_and_a_fork(tmp_path):
    double = setter("Double", {"n": "={{ [$json.n][0] * 2 }}"}, "number")
    back = setter(
        "Back", {"was": "={{ $('Start').item.json.n }}", "is": "={{ $json.n }}"}, "number"
    )

    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            await deploy(runtime, callee("child", double))
            plan = plan_of(chain(call("child"), wait("Wait", 1, "seconds"), back))
            first, _ = await runtime.start(plan, [*map(Item, MANY)])
            await runtime.settled(first)
            fork = await runtime.repairs.fork(first, 2, "Ops")
            await runtime.settled(fork)
            faults = [verify(runtime.store, each).faults for each in (first, fork)]
            return faults, Finished(runtime.store, fork).json()

    faults, rows = complete(scenario())
    assert faults == [[], []]
    assert [(row["was"], row["is"]) for row in rows] == [(n, 2 * n) for n in range(len(MANY))]


def test_a_file_of_many_pieces_goes_through_a_child_and_back_to_disk(tmp_path):
    folder, data = tmp_path / "open", random.Random(1).randbytes(6_500_000)
    folder.mkdir()
    (folder / "in").write_bytes(data)
    read = node("Read", "readWriteFile", 1, {"fileSelector": str(folder / "in")})
    write = node("Write", "readWriteFile", 1, {"operation": "write", "fileName": f"{folder}/out"})

    async def scenario():
        async with running(
            tmp_path / "test.db", permissions=Permissions(files=(folder,))
        ) as runtime:
            await deploy(runtime, callee("child", node("Pass")))
            run_id, _ = await runtime.start(plan_of(chain(read, call("child"), write)))
            await runtime.settled(run_id)
            return verify(runtime.store, run_id).faults

    assert complete(scenario()) == []
    assert (folder / "out").read_bytes() == data
    with closing(sqlite3.connect(tmp_path / "test.db")) as database:
        assert database.execute("select max(length(body)) from payloads").fetchone() == (2**20,)


def test_a_node_that_passes_items_on_does_not_decode_them(monkeypatch):
    monkeypatch.setattr(Context, "input", None)
    merge = node("Merge", "merge", 3)
    document = workflow(
        [node("Pass"), merge], ["Start > Pass", "Pass > Merge:0", "Start > Merge:1"]
    )
    assert run(document, MANY[:3]).json() == MANY[:3] * 2


def test_a_sort_in_steps_is_stable(monkeypatch):
    monkeypatch.setattr(sort, "SORTED_AT_ONCE", 4)
    draw = random.Random(1)
    rows = [{"a": draw.choice("xyz"), "b": draw.randrange(9), "n": n} for n in range(100)]
    fields = [{"fieldName": "a"}, {"fieldName": "b", "order": "descending"}]
    finished = run_node(node("Sort", "sort", 1, {"sortFieldsUi": {"sortField": fields}}), rows)
    assert finished.json() == sorted(rows, key=lambda row: (row["a"], -row["b"]))


def test_a_finished_run_is_freed_without_the_garbage_collector(tmp_path):
    async def is_freed():
        async with running(tmp_path / "test.db") as runtime:
            run_id, _ = await runtime.start(plan_of(chain(node("Pass", "noOp"))), [Item({})])
            data = weakref.ref(runtime.ownership.drivers[run_id][0].run.payloads)
            await runtime.settled(run_id)
        return data() is None

    gc.disable()
    try:
        assert complete(is_freed())
    finally:
        gc.enable()


def test_large_work_that_never_ends_does_not_stop_full_collections(monkeypatch):
    monkeypatch.setattr(threads, "FULL_COLLECTION_PAUSE_S", 0)
    with threads.large_work:
        gc.collect()
        assert gc.get_threshold()[2] == threads.NEVER
        gc.collect(0)
        assert gc.get_threshold()[2] < threads.NEVER
