"""Pages, commits, and runs that share a table."""

import asyncio
import json
from contextlib import closing
from random import Random
from subprocess import DEVNULL

import pytest

from stepfold.nodes.builtin.tables import pages
from stepfold.nodes.builtin.tables.filters import Condition, Filter
from stepfold.nodes.builtin.tables.locator import Locator
from stepfold.nodes.builtin.tables.node import DataTable
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.shared.state import ALL_WORKFLOWS, SharedState, shared_scope
from stepfold.store import open_store
from stepfold.store.rows import Change, Write
from support import Finished, chain, complete, plan_of, postgres, run, run_node, running, wait_until
from support.graphs import wait
from support.tables import (
    TABLE,
    cells_of,
    in_tables,
    one_at_a_time,
    rows_of,
    table_node,
    with_table,
)

FRUIT = Locator("name", TABLE)
COMMON = shared_scope(ALL_WORKFLOWS)
UPSERT = table_node("upsert", ("name", "eq", "={{ $json.name }}"))


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ROWS", 4)
    monkeypatch.setattr(pages, "PAGE_BYTES", 600)


def stored_pages(db):
    with closing(open_store(str(db), "read")) as store:
        records = store.records(COMMON)
    return {name: json.loads(each.value) for name, each in records.items() if "/page/" in name}


def test_random_changes_leave_what_a_list_would_and_no_stray_page(tmp_path, small_pages):
    db, random, expected = with_table(tmp_path / "test.db"), Random(1), []

    def change(tables):
        table = tables.get(FRUIT)
        for _ in range(random.randint(1, 8)):
            price, name = random.randrange(12), "x" * random.choice((1, 1, 50, 700))
            matching = Filter([Condition(table.column("price"), "eq", price)])
            match random.choice(("insert", "insert", "insert", "update", "delete")):
                case "insert":
                    table.insert({"price": price, "name": name})
                    expected.append((price, name))
                case "update":
                    table.update(matching, {"price": (new := random.randrange(12)), "name": name})
                    expected[:] = [(new, name) if each[0] == price else each for each in expected]
                case "delete":
                    table.delete(matching)
                    expected[:] = [each for each in expected if each[0] != price]
        return table

    for _ in range(60):
        table = in_tables(db, change)
        rows, stored = rows_of(db), stored_pages(db).values()
        assert [(row["price"], row["name"]) for row in rows] == expected
        assert (table.count, table.size) == (len(rows), sum(map(pages.size_of, rows)))
        assert sum(map(len, stored)) == len(rows)
        assert all(len(page) == 1 or sum(map(pages.size_of, page)) <= 600 for page in stored)
    in_tables(db, lambda tables: tables.delete(tables.get(FRUIT)))
    assert stored_pages(db) == {}


def test_a_write_replaces_one_page_and_a_loop_reads_none_twice(tmp_path, monkeypatch):
    db = with_table(tmp_path / "test.db", [{"name": str(n)} for n in range(2000)])
    before, read, peek = stored_pages(db), [], SharedState.peek
    monkeypatch.setattr(
        SharedState, "peek", lambda self, name: read.append(name) or peek(self, name)
    )
    run(one_at_a_time(UPSERT), [{"name": f"new {n}"} for n in range(20)], db=db)
    after = stored_pages(db)
    assert (len(before), len(after), len(after.keys() - before.keys())) == (8, 8, 1)
    assert sorted(read) == sorted(before)


def test_pages_that_deletions_have_thinned_are_joined(tmp_path, small_pages):
    db = with_table(tmp_path / "test.db", [{} for _ in range(16)])
    deleting = table_node("deleteRows", ("id", "eq", "={{ $json.id }}"))
    run(one_at_a_time(deleting), [{"id": id} for id in range(1, 17) if id % 4], db=db)
    assert [[row["id"] for row in page] for page in stored_pages(db).values()] == [[4, 8, 12, 16]]


@pytest.mark.parametrize("operation", ["get", "update"])
def test_a_node_whose_pages_are_replaced_as_it_reads_starts_over(
    tmp_path, small_pages, monkeypatch, operation
):
    db = with_table(tmp_path / "test.db", [{"price": 1} for _ in range(12)])
    read, peek = [], SharedState.peek

    def interrupted(self, name):
        read.append(name)
        if len(read) == 2:
            in_tables(db, lambda tables: tables.get(FRUIT).update(Filter(), {"price": 2}))
        return peek(self, name)

    monkeypatch.setattr(SharedState, "peek", interrupted)
    finished = run_node(table_node(operation, ("id", "gt", 0), values={"name": "x"}), db=db)
    assert [row["price"] for row in finished.json()] == cells_of(db, "price") == [2] * 12


def test_a_page_that_is_lost_is_reported(db):
    with closing(open_store(str(db), "write")) as store:
        store.write([Write(changes=[Change(COMMON, name, None) for name in stored_pages(db)])], 5)
    assert "is damaged" in run_node(table_node("get"), db=db).error


def test_a_fork_changes_a_copy_that_outlasts_changes_to_the_real_table(tmp_path, small_pages):
    db = with_table(tmp_path / "test.db", [{"name": "old"} for _ in range(9)])
    document = chain(
        table_node("insert", values={"name": "new"}, name="Add"),
        wait("Wait", 1, "hours"),
        table_node("get"),
    )

    async def fork_and_clear():
        async with running(db) as runtime:
            origin, _ = await runtime.start(plan_of(document))
            await runtime.settled(origin)
            await runtime.settled(fork := await runtime.repairs.fork(origin, 1, "Ops"))
            assert cells_of(db) == ["old"] * 9 + ["new"]
            in_tables(db, lambda tables: tables.get(FRUIT).clear())
            await runtime.repairs.resume(fork, now=True)
            await runtime.settled(fork)
            return Finished(runtime.store, fork)

    assert [row["name"] for row in complete(fork_and_clear()).json()] == ["old"] * 9 + ["new"] * 2
    assert rows_of(db) == []


def test_runs_of_one_process_take_turns_at_a_table_and_none_is_entered_twice(db, monkeypatch):
    entries, enter = [], DataTable.run
    monkeypatch.setattr(DataTable, "run", lambda *given: entries.append(1) or enter(*given))
    items = [{"name": f"new {n % 10}"} for n in range(40)] + [{"price": "bad", "name": "x"}]

    async def race():
        async with running(db) as runtime:
            plan = plan_of(chain(UPSERT))
            await asyncio.gather(*(runtime.start(plan, items_from(each)) for each in items[::-1]))
            await runtime.idle()

    complete(race())
    assert sorted(cells_of(db)[5:]) == [f"new {n}" for n in range(10)]
    assert len(entries) == len(items)


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_processes_that_write_at_once_lose_nothing(stepfold, kind):
    if kind == "postgres":
        postgres.require()
    db = with_table(postgres.new_database() if kind == "postgres" else stepfold.db)
    file = stepfold.file(one_at_a_time(UPSERT))
    shares = [[f"{who} {n}" for n in range(60) for who in (own, "both")] for own in "ab"]
    processes = [
        stepfold.start("run", file, "--db", db, "--input", json.dumps([{"name": n} for n in names]))
        for names in shares
    ]
    for process in processes:
        _, errors = process.communicate()
        assert process.returncode == 0, errors
    assert sorted(cells_of(db)) == sorted({*shares[0], *shares[1]})
    assert cells_of(db, "id") == list(range(1, 181))
    assert sum(map(len, stored_pages(db).values())) == 180


def test_after_kill_9_each_row_is_inserted_exactly_once(stepfold):
    db, count = with_table(stepfold.db), 500
    items = json.dumps([{"price": n} for n in range(count)])
    words = ["run", stepfold.file(one_at_a_time(table_node("insert"))), "--input", items]
    for _ in range(3):
        stored = len(rows_of(db))
        process = stepfold.start(*words, stdout=DEVNULL, stderr=DEVNULL)
        wait_until(lambda stored=stored: len(rows_of(db)) > stored)
        process.kill()
        process.wait()
        words = ["resume", "last"]
        if len(rows_of(db)) == count:
            break
    stepfold("resume", "last", status=None)
    assert cells_of(db, "price") == list(range(count))
    stepfold("verify", "last")
