"""The rows in the database, their index, and runs that share a table."""

import asyncio
import json
import threading
from contextlib import closing
from random import Random
from subprocess import DEVNULL

import pytest

from stepfold.nodes.builtin.tables.filters import condition, joined
from stepfold.nodes.builtin.tables.locator import Locator
from stepfold.nodes.builtin.tables.node import DataTable
from stepfold.nodes.sdk.json_input import items_from
from stepfold.nodes.sdk.rows import Filter, Order
from stepfold.nodes.secrets import MASK
from stepfold.scheduler.shared import rows
from stepfold.scheduler.shared.tables import with_tables
from stepfold.scheduler.vault.key import Key
from stepfold.scheduler.vault.sealing import Sealer
from stepfold.store import open_store
from stepfold.store.queries import Queries
from support import Finished, chain, complete, plan_of, postgres, run, run_node, running, wait_until
from support.audit import read_out, sql
from support.faults import post
from support.graphs import wait
from support.http import Server, exported, request_node, with_credentials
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
UPSERT = table_node("upsert", ("name", "eq", "={{ $json.name }}"))
SECRET = "sk-abcdef123456"
LONG = "é" * 60
CELLS = {
    "name": [None, "", "a", "a\0b", "a\1", "B'; --", "😀", LONG, LONG + "a", LONG + "b", SECRET],
    "price": [None, -1e300, -2.5, -0.0, 0, 1, 2**53 + 1, 2**53 + 3, 10**30, 10**30 + 1],
    "ripe": [None, True, False],
}


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return str(tmp_path / "test.db") if request.param == "sqlite" else postgres.new_database()


def stored(location, name):
    with closing(open_store(str(location), "read")) as store:
        return [row for table, row in store.dump() if table == name]


def any_filter(table, random):
    def any_condition():
        options = CELLS | {"id": range(40), "createdAt": [table.head.updated_at]}
        value = random.choice(options[name := random.choice([*options])])
        comparisons = ["eq", "eq", "neq", "isEmpty", "isNotEmpty"]
        comparisons += ["gt", "gte", "lt", "lte"] * (value is not None)
        comparisons += ["like", "ilike"] * (name == "name" and value is not None)
        return condition(table.column(name), random.choice(comparisons), value)

    conditions = [any_condition() for _ in range(random.choice((0, 1, 1, 2, 3)))]
    return joined(conditions, needs_all=random.random() < 0.7)


def in_order(found, name, descending):
    return sorted(found, key=lambda row: (row[name] is not None, row[name]), reverse=descending)


def test_random_changes_and_searches_give_what_a_list_would(location, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "SAMPLES", (1, 3))
    random, expected = Random(1), []
    sealer = Sealer(Key(tmp_path / "key"))
    sealer.secrets.add(SECRET)

    def work(tables):
        table = tables.get(FRUIT)
        for _ in range(random.randint(1, 12)):
            cells = {name: random.choice(options) for name, options in CELLS.items()}
            matching = any_filter(table, random)
            if random.random() < 0.05:
                table.stored.load()
            found = [row for row in expected if matching.holds(row)]
            order = Order(random.choice([*CELLS, "id", "id", "id"]), random.random() < 0.3)
            limit = random.choice((None, 1, 3))
            assert table.rows(matching, order, limit) == in_order(found, *order)[:limit]
            if len(found) > 4 or random.random() < 0.3:
                expected.append(table.insert(cells))
            elif random.random() < 0.5:
                changed = {row["id"]: row for row in table.update(matching, cells)}
                assert list(changed) == [row["id"] for row in found]
                expected[:] = [changed.get(row["id"], row) for row in expected]
            else:
                assert table.delete(matching) == found
                expected[:] = [row for row in expected if row not in found]
        assert table.head.count == len(expected)

    with closing(open_store(with_table(location), "write")) as store:
        for _ in range(60):
            with_tables(store, work, sealer)
        assert SECRET not in repr(list(store.dump()))
    assert len(stored(location, "table_rows")) == len(expected) > 20
    filled = [row for row in expected for name in (*CELLS, "id") if row[name] is not None]
    assert len(stored(location, "table_index")) == len(filled)
    in_tables(location, lambda tables: tables.delete(tables.get(FRUIT)))
    assert stored(location, "table_rows") == stored(location, "table_index") == []


def test_a_row_is_a_row_that_any_tool_can_read(db):
    query = "select cells from table_rows where scope = 'shared/' and record = 'tables/head/Fr1'"
    assert [json.loads(cells) for (cells,) in sql(db, query)] == rows_of(db)


def test_a_lookup_reads_few_rows_and_a_scan_leaves_the_event_loop_alone(tmp_path, monkeypatch):
    db, read, table_rows = with_table(tmp_path / "test.db"), [], Queries.table_rows
    cells = [{"name": f"{LONG}{n}", "price": n, "ripe": True} for n in range(1, 1002)]
    run_node(table_node("insert"), cells, db=db)

    def counted(*given):
        read.append((len(found := table_rows(*given)), threading.current_thread()))
        return found

    monkeypatch.setattr(Queries, "table_rows", counted)
    named, ripe = ("name", "eq", f"{LONG}900"), ("ripe", "isTrue")
    for tested, expected in [
        (table_node("get", ("id", "eq", 900)), [900]),
        (table_node("get", named, ("price", "eq", 2)), [2, 900]),
        (table_node("get", ripe, limit=2), [1, 2]),
        (table_node("get", ("price", "neq", 1), limit=2), [2, 3]),
        (table_node("upsert", ripe, named, values={"price": 0}, matchType="allConditions"), [900]),
    ]:
        read.clear()
        assert [row["id"] for row in run_node(tested, db=db).json()] == expected
        assert 0 < sum(count for count, _ in read) < 25

    by_price = table_node("get", ("price", "eq", "={{ $json.price }}"))
    for tested, items, expected in [
        (table_node("get", ("name", "like", "é100")), [{}], [100, 1000, 1001]),
        (by_price, cells[:100], [*range(1, 101)]),
    ]:
        read.clear()
        assert [row["id"] for row in run_node(tested, items, db=db).json()] == expected
        assert 0 < len(read) <= 3
        assert threading.current_thread() not in [thread for _, thread in read]


def test_all_items_of_a_node_see_the_table_as_it_was_at_one_moment(db, monkeypatch):
    table_rows = Queries.table_rows

    def interrupted(*given):
        monkeypatch.undo()
        found = table_rows(*given)
        in_tables(db, lambda tables: tables.get(FRUIT).update(Filter(), {"price": 7}))
        return found

    monkeypatch.setattr(Queries, "table_rows", interrupted)
    getting = table_node("get", ("id", "eq", "={{ $json.id }}"))
    found = run_node(getting, [{"id": 1}, {"id": 2}], db=db).json()
    assert [row["price"] for row in found] == [7, 7]


def test_a_secret_is_stored_masked_and_another_run_finds_it_and_reads_it_whole(db):
    with_credentials(db, exported("httpHeaderAuth", name="X-Key", value=SECRET))
    with Server(lambda request: {"name": request.headers["x-key"], "price": 9}) as api:
        run(chain(request_node(api.url, credential="httpHeaderAuth"), table_node("insert")), db=db)
    assert cells_of(db)[5:] == [MASK]

    with Server(lambda _: {}) as sink:
        run(chain(table_node("get", ("name", "like", "abcdef")), post(sink.url)), db=db)
    assert [request.json["name"] for request in sink.requests] == [SECRET]
    files = (file for file in db.parent.glob("*.db*") if file.is_file())
    assert not any(SECRET.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize("command", ["erase", "prune"])
def test_a_fork_changes_a_copy_that_outlasts_the_real_rows_and_goes_with_it(location, command):
    db = with_table(location, [{"name": "old"} for _ in range(9)])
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

    fork = complete(fork_and_clear())
    assert [row["name"] for row in fork.json()] == ["old"] * 9 + ["new"] * 2
    assert (rows_of(db), len(stored(db, "table_rows"))) == ([], 11)
    read_out(db, *(["erase", fork.id] if command == "erase" else ["prune", "--keep", 0]))
    assert stored(db, "table_rows") == stored(db, "table_index") == []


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
    assert len(stored(db, "table_rows")) == 180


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
