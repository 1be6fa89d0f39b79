"""A primary and its streaming standby change places."""

import asyncio
from contextlib import ExitStack, closing

import pytest

from stepfold.store import Timeouts, open_store
from stepfold.store.interface import OutOfReach
from stepfold.store.rows import Write
from support import postgres
from support.pgbouncer import pooled
from support.rows import stored_run


@pytest.fixture(scope="module")
def pair():
    with closing(postgres.Postgres()) as primary:
        open_store(primary.url(), "create").close()
        with closing(postgres.Postgres(standby_of=primary)) as standby:
            yield primary, standby


def url_of(*servers):
    hosts = ",".join(f"127.0.0.1:{each.port}" for each in servers)
    return servers[0].url().replace(f"127.0.0.1:{servers[0].port}", hosts)


def add(store, run):
    assert store.write([Write([stored_run(run, "new", wake_at=1)])], 30) == [None]


def test_a_standby_can_be_read_and_is_refused_for_anything_else(pair):
    _, standby = pair
    with closing(open_store(standby.url(), "read")) as store:
        assert store.run("none") is None
    with pytest.raises(OutOfReach, match=f"port {standby.port}, is read-only"):
        open_store(standby.url(), "write")


@pytest.mark.parametrize(
    ("access", "query", "is_standby"),
    [
        ("write", "", False),
        ("write", "?target_session_attrs=prefer-standby", False),
        ("read", "", False),
        ("read", "?target_session_attrs=prefer-standby", True),
    ],
)
def test_the_primary_is_chosen_unless_a_reader_asks_otherwise(pair, access, query, is_standby):
    with closing(open_store(url_of(*reversed(pair)) + query, access)) as store:
        assert store._value("select pg_is_in_recovery()") is is_standby


def test_the_primary_is_found_among_the_hosts_of_a_service(pair, tmp_path, monkeypatch):
    ports = ",".join(str(each.port) for each in reversed(pair))
    (tmp_path / "services").write_text(f"[flows]\nhost=127.0.0.1,127.0.0.1\nport={ports}\n")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    url = f"postgresql://{postgres.USER}:{postgres.PASSWORD}@/postgres?service=flows"
    with closing(open_store(url, "write")) as store:
        assert not store._value("select pg_is_in_recovery()")


def test_every_kind_of_connection_leaves_a_primary_that_has_become_read_only(pair):
    async def main(old, new, stack):
        def opened(url):
            no_pauses = Timeouts(reconnect_s=0, primary_check_s=0.02)
            return stack.enter_context(closing(open_store(url, "create", no_pauses)))

        writer, reader, owner, worker, stranded = (opened(url_of(old, new)) for _ in range(5))
        behind_pooler = opened(stack.enter_context(pooled(old.url(), "transaction", 1)))
        heard = asyncio.Queue()
        listening = asyncio.create_task(reader.watch_runs(heard.put_nowait))
        assert await heard.get() is None

        old.set_read_only(True)
        for store in (stranded, behind_pooler):
            with pytest.raises(OutOfReach, match="is read-only"):
                store.run("a")
        new.promote()

        with pytest.raises(OutOfReach):
            add(writer, "a")
        add(writer, "a")
        assert reader.run("a") and stranded.run("a")
        owner.renew_lease("me", owner.now() + 60_000)
        assert reader.lease_holders(reader.now()) == ["me"]
        assert worker.backlog().take(worker.now(), 1, ()) == ["a"]
        assert await heard.get() is None
        postgres.query(new.url(), "notify stepfold_runs, 'a'")
        assert await heard.get() == "a"
        listening.cancel()

    with ExitStack() as stack:
        old, _ = pair
        stack.callback(old.set_read_only, False)
        new = stack.enter_context(closing(postgres.Postgres(standby_of=old)))
        asyncio.run(asyncio.wait_for(main(old, new, stack), 60))
