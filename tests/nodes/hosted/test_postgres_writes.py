"""PostgreSQL says what became of a write in doubt, so each row is written once."""

import os
import signal
import threading

import pytest

from stepfold.engine.events import CallStarted
from stepfold.nodes.hosted.pool import HostPool
from support import apps, chain, complete, postgres, running, wait_until
from support.hosted import database_with, free_port, hosted, items_of, kill_when, run_hosted
from support.hosted_cases import GO_ON, postgres_login, sql
from support.proxy import Proxy

pytestmark = pytest.mark.usefixtures("installed")

RETRY = {"retryOnFail": True, "maxTries": 2, "waitBetweenTries": 1}
ROWS = [{"id": 1}, {"id": 2}, {"id": 3}]
TABLE = "create table public.t (id int not null, error text default 'none')"
WRITTEN = [row | {"error": "none"} for row in ROWS]
INSERT = "insert into t values ({{ $json.id }}) returning *"


class Database:
    def __init__(self, server=None):
        self.login = postgres_login()
        if server:
            self.login |= {"port": server.port, "database": "postgres"}
        self.url = (server or postgres.shared_server()).url(self.login["database"])
        postgres.query(self.url, TABLE)

    def ids(self):
        return [id for (id,) in postgres.query(self.url, "select id from public.t order by id")]

    def proxy(self, word, **how):
        return Proxy(self.login["port"], word, **how)

    def through(self, proxy):
        return self.login | {"port": proxy.port}


@pytest.fixture
def db():
    return Database()


def insert(batching="single", operation="insert"):
    columns = {"mappingMode": "autoMapInputData", "matchingColumns": ["id"], "value": {}}
    table = {"schema": apps.locator("public"), "table": apps.locator("t"), "columns": columns}
    parameters = {"operation": operation, **table, "options": {"queryBatching": batching}}
    return hosted("postgres", 2.6, parameters, "postgres")


def natures_of(done):
    return [each.nature for each in done.events if isinstance(each, CallStarted)]


@pytest.mark.parametrize(
    ("batching", "word", "arrives"),
    [
        ("single", b"INSERT", True),
        ("single", b"COMMIT", False),
        ("single", b"COMMIT", True),
        ("transaction", b"COMMIT", True),
        ("independently", b"COMMIT", True),
    ],
)
def test_after_a_kill_each_row_is_written_once(stepfold, db, batching, word, arrives):
    with db.proxy(word, arrives=arrives) as proxy:
        database_with(stepfold.folder, postgres=db.through(proxy))
        kill_when(lambda: proxy.has_cut, stepfold, chain(insert(batching)), ROWS)
        items = items_of(stepfold.json("resume", "last"))
    assert db.ids() == [1, 2, 3]
    assert items == [{"json": row, "pairedItem": {"item": at}} for at, row in enumerate(WRITTEN)]
    stepfold("verify", "last")


@pytest.mark.parametrize("batching", ["single", "transaction", "independently"])
@pytest.mark.parametrize(
    ("word", "arrives"),
    [(b"BEGIN", True), (b"INSERT", True), (b"COMMIT", False), (b"COMMIT", True)],
)
def test_after_a_dropped_connection_each_row_is_written_once(tmp_path, db, batching, word, arrives):
    with db.proxy(word, arrives=arrives, hangs_up=True) as proxy:
        done = run_hosted(tmp_path, insert(batching) | GO_ON, ROWS, postgres=db.through(proxy))
    assert (proxy.has_cut, db.ids(), done.json()) == (True, [1, 2, 3], WRITTEN)


@pytest.mark.parametrize("kind", ["postgres", "timescaleDb"])
def test_version_1_and_timescale_learn_the_outcome_too(tmp_path, db, kind):
    node = hosted(kind, 1, {"operation": "insert", "table": "t", "columns": "id"}, kind)
    with db.proxy(b"COMMIT", arrives=True, hangs_up=True) as proxy:
        done = run_hosted(tmp_path, node, ROWS, **{kind: db.through(proxy)})
    assert (proxy.has_cut, db.ids(), done.json()) == (True, [1, 2, 3], WRITTEN)


def test_a_host_that_dies_while_it_commits_is_followed_by_one_that_asks(tmp_path, db):
    async def shared_pool():
        async with running(tmp_path / "other.db") as runtime:
            return runtime.services.resources.get(HostPool)

    def kill_hosts():
        wait_until(lambda: proxy.has_cut)
        (busy,) = pool._busy
        os.kill(busy._child.pid, signal.SIGKILL)

    pool = complete(shared_pool())
    with db.proxy(b"COMMIT", arrives=True) as proxy:
        threading.Thread(target=kill_hosts, daemon=True).start()
        done = run_hosted(tmp_path, insert(), ROWS, postgres=db.through(proxy))
    assert (db.ids(), done.json()) == ([1, 2, 3], WRITTEN)


def test_a_host_that_is_stopped_before_it_commits_has_surely_failed(tmp_path, db, monkeypatch):
    run_hosted(tmp_path, sql("Warm up", "select 1"), postgres=db.login)
    monkeypatch.setenv("STEPFOLD_NODE_TIMEOUT", "2")
    with db.proxy(b"INSERT", arrives=True) as proxy:
        done = run_hosted(tmp_path, insert(), ROWS, postgres=db.through(proxy))
    assert (done.status, db.ids()) == ("error", [])


def test_another_server_is_not_taken_at_its_word(stepfold, db):
    with db.proxy(b"COMMIT", arrives=True) as proxy:
        database_with(stepfold.folder, postgres=db.through(proxy))
        kill_when(lambda: proxy.has_cut, stepfold, chain(insert()), ROWS)
    server = postgres.Postgres()
    try:
        other = Database(server)
        database_with(stepfold.folder, postgres=other.login)
        stepfold("resume", "last", status=None)
        assert (len(stepfold.json("runs", "--held")), other.ids()) == (1, [])
    finally:
        server.close()


def test_a_script_that_commits_by_itself_holds_the_run_if_it_is_in_doubt(tmp_path, db):
    script = sql("App", "begin; insert into t values ({{ $json.id }}); commit; select 1")
    with db.proxy(b"insert", arrives=True, hangs_up=True) as proxy:
        done = run_hosted(tmp_path, script | RETRY | GO_ON, ROWS, postgres=db.through(proxy))
    assert done.state.held
    assert db.ids() == [1, 2, 3]


@pytest.mark.parametrize(
    ("query", "batching", "ids"),
    [
        (INSERT, "single", []),
        (INSERT, "transaction", []),
        (INSERT, "independently", [1]),
        (f"begin; {INSERT}; commit", "single", [1]),
        (f"begin; {INSERT}; commit; select 1", "single", [1]),
        ("do $$ begin insert into t values ({{ $json.id }}); commit; end $$", "independently", [1]),
    ],
)
def test_a_refusal_fails_the_run_and_a_retry_writes_nothing_twice(
    tmp_path, db, query, batching, ids
):
    node = sql("App", query, queryBatching=batching) | RETRY
    done = run_hosted(tmp_path, node, [{"id": 1}, {"id": "null"}], postgres=db.login)
    assert "not-null constraint" in done.error
    assert db.ids() == ids


def test_a_write_without_a_connection_or_a_login_has_surely_failed(tmp_path, db):
    for wrong in ({"port": free_port()}, {"password": "not-the-password"}):
        done = run_hosted(tmp_path, sql("App", INSERT), ROWS, postgres=db.login | wrong)
        assert done.status == "error"


def test_a_column_named_error_is_no_reason_to_write_again(tmp_path, db):
    done = run_hosted(tmp_path, insert() | RETRY, ROWS, postgres=db.login)
    assert (done.json(), db.ids()) == (WRITTEN, [1, 2, 3])


def test_items_whose_queries_share_a_session_are_one_command(tmp_path, db):
    queries = [{"sql": "create temp table notes as select 7 as n"}, {"sql": "table notes"}]
    node = sql("App", "{{ $json.sql }}", queryBatching="independently")
    done = run_hosted(tmp_path, node, queries, postgres=db.login)
    assert (done.json()[-1], natures_of(done)) == ({"n": 7}, ["acts in bulk"])


@pytest.mark.parametrize(
    ("node", "nature"),
    [
        (insert(), "acts in bulk"),
        (insert() | {"executeOnce": True}, "acts"),
        (insert(operation="upsert"), "repeatable"),
        (insert(operation="select"), "reads"),
        (sql("App", "select count(*) from t where id in (1, 2)"), "reads"),
        (sql("App", "select pg_notify('news', 'x')"), "acts in bulk"),
        (
            sql("App", "with gone as (delete from t returning id) select * from gone"),
            "acts in bulk",
        ),
        (sql("App", "vacuum t") | {"executeOnce": True}, "acts"),
    ],
)
def test_the_nature_of_a_call_follows_from_its_statement(tmp_path, db, node, nature):
    postgres.query(db.url, "create unique index on public.t (id)")
    done = run_hosted(tmp_path, node, WRITTEN, postgres=db.login)
    assert (done.status, natures_of(done)) == ("success", [nature])
