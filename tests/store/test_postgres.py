"""What only a store on a server has to cope with, and its queue."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from itertools import count
from random import Random

import pytest
from msgspec import structs

from stepfold.engine.errors import Refusal
from stepfold.nodes.loading.workflow_file import MAX_ID_LENGTH, read_workflow
from stepfold.store import Timeouts, open_store
from stepfold.store.formats import FORMAT_VERSION
from stepfold.store.interface import Conflict, OutOfReach, StoreError
from stepfold.store.location import shown
from stepfold.store.rows import Change, Claim, Post, Record, RunFilter, SnapshotRow, Write
from support import chain, postgres, wait_until
from support.postgres import query
from support.rows import stored_run


@pytest.fixture
def url():
    return postgres.new_database()


@pytest.fixture
def store(url):
    with closing(open_store(url, "create")) as opened:
        yield opened


def part(name):
    """A module that can be imported only with the extra."""
    return import_module(f"stepfold.store.postgres.{name}")


def write(store, *appends, patience_s=30, **parts):
    return store.write([Write(list(appends), **parts)], patience_s)[0]


def owned(run, **fields):
    return structs.replace(stored_run(run, "running", wake_at=0, **fields), release=False)


def jobs(url):
    return sorted(query(url, "select args ->> 'run', status::text from procrastinate_jobs"))


def holding(url, statements):
    """An open transaction of somebody else's."""
    import psycopg

    connection = psycopg.connect(url, options="-c search_path=stepfold")
    connection.execute(statements)
    return connection


def wait_for_a_blocked_writer(url):
    wait_until(lambda: query(url, "select 1 from pg_locks where not granted"))


def random_write(random, store):
    """Mostly one that fits the store as it was before the batch."""
    run, name, kind = random.choice("abcde"), random.choice("xy"), random.random()
    row, owner = store.run(run), random.choice(["me", "you"])
    if kind < 0.45:
        status = random.choice(["running", "waiting", "waiting", "success"])
        seq = (row.summary.seq if row else 0) + random.choice([1, 1, 1, 2])
        fields = {"wake_at": random.choice([None, 5]), "held": random.choice([None, "Queued"])}
        append = stored_run(run, status, seq=seq, **({} if status == "success" else fields))
        append.owner, append.release = (row and row.owner) or owner, random.random() < 0.5
        append.needs_empty_inbox = random.random() < 0.5
        append.snapshots = [SnapshotRow(seq, 0, b"hash", b"state")]
        return Write([append])
    if kind < 0.65:
        version = random.choice([None, 0, 1, 2])
        return Write(changes=[Change("s", name, random.choice([None, b"1", b"2"]), version)])
    if kind < 0.8:
        return Write(claims=[Claim(run, owner, row and row.owner)])
    if kind < 0.87:
        return Write(posts=[Post(run, name.encode(), {name: b"data"})])
    return Write(**{random.choice(["deletions", "deletions", "erasures"]): [run]})


def contents(store):
    numbered = {"runs": 1, "inbox": 1}  # the kinds of store count in their own ways
    return sorted(repr((table, row[numbered.get(table, 0) :])) for table, row in store.dump())


def test_any_batch_comes_to_the_same_as_in_sqlite_and_the_queue_agrees(store, url, tmp_path):
    random = Random(8)
    with closing(open_store(str(tmp_path / "model.db"), "create")) as model:
        for _ in range(150):
            batch = [Write() for _ in range(random.randint(1, 8))]
            for each in batch:
                each.include(random_write(random, model))
            outcomes = [list(map(str, each.write(batch, 5))) for each in (store, model)]
            assert outcomes[0] == outcomes[1]
            assert contents(store) == contents(model)
            assert store.census(9) == model.census(9)
            rows = [row for row in model.runs(RunFilter(("running", "waiting"))) if not row.owner]
            wanted = [
                r.identity.id for r in rows if r.summary.wake_at or model.inbox(r.identity.id)
            ]
            queued = store._column("select args ->> 'run' from procrastinate_jobs order by 1")
            assert queued == sorted(wanted)


def test_any_text_is_kept_however_long(store):
    odd, long = "a\0b\1\2\1\1%s?'é\\x\\", Random(1).randbytes(20_000).hex()
    for run, text in (("a", odd), ("b", long)):
        append = stored_run(run, key=text, workflow_name=text)
        for version in (0, 1):
            assert write(store, changes=[Change(odd, text, b"v", version)]) is None
        assert write(store, append) is None
        assert [row.identity for row in store.runs(RunFilter(key=text))] == [append.identity]
        assert store.record(odd, text) == store.records(odd)[text] == Record(b"v", 2)
    assert store.run(odd) is None


def test_payloads_that_one_statement_cannot_hold_take_several(store, monkeypatch):
    monkeypatch.setattr(part("statements"), "BYTES_PER_STATEMENT", 5000)
    payloads = {str(n): os.urandom(3000) for n in range(5)}
    write(store, structs.replace(stored_run("a"), payloads=payloads))
    assert {digest: store.payload("a", digest) for digest in store.digests("a")} == payloads


def test_a_run_does_not_finish_past_a_letter_that_is_being_posted(store, url):
    write(store, owned("a"))
    posting = "select from runs for update; insert into inbox (run, body) values ('a', '')"
    with ThreadPoolExecutor() as pool:
        with holding(url, posting):
            end = structs.replace(stored_run("a", seq=2), needs_empty_inbox=True)
            finishing = pool.submit(write, store, end)
            wait_for_a_blocked_writer(url)
        assert "has a message" in str(finishing.result())


def test_a_letter_that_waited_for_the_end_of_its_run_is_dropped(store, url):
    write(store, owned("a"))
    with ThreadPoolExecutor() as pool, holding(url, "update runs set status = 'success'"):
        posting = pool.submit(write, store, posts=[Post("a", b"late")])
        wait_for_a_blocked_writer(url)
    assert (posting.result(), store.inbox("a")) == (None, [])


@pytest.mark.parametrize(("version", "stored"), [(0, Record(b"1", 1)), (None, Record(b"2", 2))])
def test_two_that_add_one_record_take_turns(store, url, version, stored):
    with ThreadPoolExecutor() as pool:
        with holding(url, "insert into records values ('s', 'n', '1', 1)"):
            adding = pool.submit(write, store, changes=[Change("s", "n", b"2", version)])
            wait_for_a_blocked_writer(url)
        assert isinstance(adding.result(), Conflict) == (version == 0)
    assert store.record("s", "n") == stored


def test_a_deadlock_is_tried_again(store, url):
    write(store, owned("a"), owned("b"))
    locking = "set deadlock_timeout = '1min'; select from runs where id = 'b' for update"
    with ThreadPoolExecutor() as pool:
        with holding(url, locking) as other:
            claiming = pool.submit(write, store, claims=[Claim(run, "you", "me") for run in "ab"])
            wait_for_a_blocked_writer(url)
            other.execute("select from runs where id = 'a' for update")
        assert claiming.result() is None


def test_a_write_without_patience_does_not_wait_for_a_lock(store, url):
    write(store, owned("a"))
    with holding(url, "select from runs for update"), pytest.raises(StoreError, match="lock"):
        write(store, stored_run("a", seq=2), patience_s=0)
    assert write(store, stored_run("a", seq=2)) is None


def test_a_writer_that_freezes_in_a_transaction_loses_its_locks(store, url, monkeypatch):
    def frozen(*_):
        monkeypatch.undo()
        with closing(open_store(url, "write")) as other:
            assert write(other, claims=[Claim("a", "you", "me")]) is None

    write(store, owned("a"))
    monkeypatch.setattr(part("writing"), "conflict_in", frozen)
    freezing = open_store(url, "write", Timeouts(frozen_ms=100))
    with closing(freezing), pytest.raises(StoreError):
        write(freezing, stored_run("a", seq=2))
    assert (store.run("a").owner, store.run("a").summary.seq) == ("you", 1)


def test_a_lost_connection_fails_one_write_and_no_read(store, url):
    write(store, owned("a"))
    postgres.drop_connections(url)
    with pytest.raises(OutOfReach):
        write(store, owned("b"))
    assert write(store, owned("b")) is None
    postgres.drop_connections(url)
    assert store.run("b").owner == "me"


def test_a_newer_format_and_a_strangers_schema_are_refused(store, url):
    query(url, "update format set version = version + 1")
    with pytest.raises(Refusal, match="newer than this stepfold's"):
        open_store(url, "read")
    query(url, "drop table format")
    with pytest.raises(Refusal, match="stepfold did not make"):
        open_store(url, "create")


def test_many_may_create_the_schema_at_once(url):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: open_store(url, "create").close(), range(4)))
    assert query(url, "select version from format") == [(FORMAT_VERSION,)]


def test_the_time_is_the_servers(store, url):
    now = "select (extract(epoch from clock_timestamp()) * 1000)::bigint"
    drift_s = 0
    clock = part("clock").ServerClock(lambda: time.monotonic() + drift_s)
    for drift_s in (0, 3600, -3600):  # noqa: B007
        store._connections.use("read", clock.set)
        assert query(url, now)[0][0] - 60_000 < clock.now() <= query(url, now)[0][0]


def test_jobs_come_when_they_are_due_and_go_with_the_claim(store, url):
    now, backlog = store.now(), store.backlog()
    times = {"late": now - 5000, "later": now - 9000, "asleep": now + 10**9, "rung": 8 * 10**15}
    write(store, *(stored_run(run, "waiting", wake_at=due) for run, due in times.items()))
    write(store, posts=[Post("rung", b"letter")])
    assert [backlog.take(now, limit, ()) for limit in (0, 0, 5)] == [
        ["rung"],
        [],
        ["later", "late"],
    ]
    write(store, claims=[Claim(run, "me", None) for run in ("rung", "late", "later")])
    assert jobs(url) == [("asleep", "todo")]


def test_procrastinate_reads_the_jobs_as_its_own(store, url):
    from procrastinate import App, SyncPsycopgConnector

    write(store, stored_run("a", "waiting", wake_at=4_000_000_000_500))
    connector = SyncPsycopgConnector(conninfo=url, kwargs={"options": "-c search_path=stepfold"})
    with App(connector=connector).open() as app:
        (job,) = app.job_manager.list_jobs()
    assert (job.task_kwargs, job.scheduled_at.timestamp()) == ({"run": "a"}, 4_000_000_000.5)


def test_a_job_that_is_taken_and_not_claimed_comes_again(store, url):
    write(store, stored_run("a", "new", wake_at=1))
    dead, living, seconds = store.backlog(), store.backlog(), count(store.now(), 1000)
    assert [each.take(next(seconds), 5, ()) for each in (dead, dead, living)] == [["a"], ["a"], []]
    query(url, "update procrastinate_workers set last_heartbeat = now() - interval '1 minute'")
    assert living.take(next(seconds), 5, ()) == ["a"]
    assert query(url, "select count(*) from procrastinate_workers") == [(1,)]
    assert dead.take(next(seconds), 5, ()) == []
    write(store, stored_run("b", "new", wake_at=1))
    assert dead.take(next(seconds), 5, ()) == ["b"]  # it was only frozen


def test_putting_jobs_back_does_not_wait_for_a_claim_that_is_under_way(store, url):
    write(store, *(stored_run(run, "new", wake_at=1) for run in "ab"))
    backlog, seconds = store.backlog(), count(store.now(), 1000)
    assert backlog.take(next(seconds), 1, ()) == ["a"]
    with holding(url, "select from procrastinate_jobs where status = 'doing' for update"):
        assert backlog.take(next(seconds), 5, ()) == ["b"]
    assert backlog.take(next(seconds), 5, ()) == ["a", "b"]


def test_jobs_are_fetched_whatever_the_runs_name_and_the_servers_style_of_dates(url):
    query(url, f"alter database {url.rpartition('/')[2]} set datestyle = german")
    odd = "a\0b\1%s?'é\\\"(,{"
    with closing(open_store(url, "create")) as store:
        write(store, stored_run(odd, "waiting", wake_at=store.now() + 10**6))
        query(url, "update procrastinate_jobs set scheduled_at = now()")
        assert store.backlog().take(store.now() + 10**7, 5, ()) == [odd]
        write(store, claims=[Claim(odd, "me", None)])
    assert jobs(url) == []


def test_taking_a_job_does_not_read_those_that_sleep(store):
    def jobs_read():
        counts = """select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class
            where relname ^@ 'procrastinate_jobs'"""
        return store._value(counts)

    now, backlog = store.now(), store.backlog()
    write(store, *(stored_run(str(n), "waiting", wake_at=now + 10**9) for n in range(500)))
    write(store, stored_run("due", "waiting", wake_at=1))
    before = jobs_read()
    assert [backlog.take(now, 200, ()) for _ in range(2)] == [["due"], []]
    write(store, claims=[Claim("due", "me", None)])
    assert jobs_read() - before < 50


def test_other_processes_hear_of_jobs_and_events_also_after_a_lost_connection(store, url):
    async def until(expected):
        while heard != expected:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        heard.clear()

    async def hear_both(run):
        await until({None, "job"})
        with closing(open_store(url, "write")) as other:
            write(other, owned(run))
            write(other, stored_run(run, "waiting", seq=2, wake_at=5))
        await until({run, "job"})

    async def main():
        watches = store.watch_runs(heard.add), store.backlog().watch(lambda: heard.add("job"))
        tasks = [asyncio.create_task(each) for each in watches]
        async with asyncio.timeout(60):
            await hear_both("a")
            postgres.drop_connections(url)
            await hear_both("b")
        assert not any(task.done() for task in tasks)

    heard = set()
    asyncio.run(main())


@pytest.mark.parametrize(
    ("given", "safe"),
    [
        (
            "postgresql://me:pw@host:5/db?sslmode=require",
            "postgresql://me@host:5/db?sslmode=require",
        ),
        ("postgres://me:p@w/?#x@host/db", "postgres://me@host/db"),
        ("postgresql:///db?pass%77ord=pw&host=h&sslpassword=pw", "postgresql:///db?host=h"),
        ("folder/a:b@c.db", "folder/a:b@c.db"),
    ],
)
def test_a_location_is_shown_without_its_password(given, safe):
    assert shown(given) == safe


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://stepfold:sesame@{place}/postgres",
        "postgresql://stepfold:sesame@sesame@{place}/postgres",
        "postgresql://stepfold:sesame/sesame@{place}/postgres",
        "postgresql://stepfold:sesame%zz@{place}/postgres",
        "postgresql://stepfold@{place}/postgres?password=x&sesame",
        "postgresql://stepfold@{place}/postgres?password=sesame",
        "postgresql+psycopg://stepfold:sesame@{place}/postgres",
    ],
)
def test_no_error_quotes_the_password(form):
    with pytest.raises((Refusal, StoreError)) as caught:
        open_store(form.format(place=f"127.0.0.1:{postgres.shared_server().port}"), "create")
    assert "sesame" not in str(caught.value)


def test_the_longest_workflow_id_fits_every_index(store):
    random = Random(1)
    longest = "".join(chr(random.randrange(0x10000, 0x110000)) for _ in range(MAX_ID_LENGTH))
    run = stored_run("a", "new", workflow=longest, held="WorkflowPaused")
    assert write(store, run, changes=[Change(f"places/{longest}", longest, b"")]) is None
    with pytest.raises(Refusal, match="is over 500 characters"):
        read_workflow(chain(id=longest + "!"), "test")
