"""Behind PgBouncer, whose other clients get the same sessions of the server."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from stepfold.store import open_store
from stepfold.store.rows import Change, Record, Write
from support import postgres
from support.pgbouncer import LEFT_IN_SESSION, pooled
from support.rows import stored_run
from support.tables import cells_of, with_table


def as_another_client(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def use_in_every_way(store):
    async def watch():
        rung = asyncio.Event()
        watching = asyncio.create_task(store.backlog().watch(rung.set))
        await store.watch_runs(print)
        await rung.wait()
        watching.cancel()

    odd = "a\0b\1%s?'é\\"
    for version in range(7):  # psycopg would prepare a statement that it has sent five times
        write = Write(changes=[Change(odd, odd, b"\0\xff'", version)])
        assert store.write([write], 30) == [None]
        assert store.record(odd, odd) == Record(b"\0\xff'", version + 1)
    assert store.write([Write([stored_run("a", "new", wake_at=1)])], 30) == [None]
    store.renew_lease("me", store.now() + 60_000)
    assert store.holds_lease("me", store.now())
    assert store.backlog().take(store.now(), 5, ()) == ["a"]
    assert {"runs", "records"} <= {table for table, _ in store.dump()}
    store.scrub()
    asyncio.run(asyncio.wait_for(watch(), 60))


@pytest.mark.parametrize(("mode", "size"), [("transaction", 1), ("session", 9)])
def test_the_store_works_and_leaves_nothing_in_the_pools_sessions(mode, size):
    with pooled(postgres.new_database(), mode, size) as url:
        with closing(open_store(url, "create")) as store:
            use_in_every_way(store)
            assert cells_of(with_table(url, [{"name": "a%s?'\0"}])) == ["a%s?'\0"]
            (left,) = as_another_client(url, LEFT_IN_SESSION)
        assert left == ([], [], [], [])


def test_what_other_clients_leave_in_a_session_does_not_weaken_the_store():
    with (
        pooled(postgres.new_database(), "transaction", 1) as url,
        closing(open_store(url, "create")) as store,
    ):
        as_another_client(
            url,
            """set search_path = public; set synchronous_commit = off;
            set default_transaction_isolation = serializable""",
        )
        names = ("search_path", "synchronous_commit", "transaction_isolation")
        found = [store._value("select current_setting(?)", name) for name in names]
        assert found == ["stepfold", "on", "read committed"]


def test_many_may_create_the_schema_at_once():
    direct = postgres.new_database()
    with pooled(direct, "transaction", 3) as url, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: open_store(url, "create").close(), range(4)))
    assert postgres.query(direct, "select count(*) from format") == [(1,)]
