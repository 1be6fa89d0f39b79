"""`migrate`, and the way back by `backup`."""

from contextlib import closing
from importlib import import_module

import pytest

from stepfold.engine.errors import Refusal
from stepfold.scheduler.upkeep.migrating import migrate
from stepfold.scheduler.vault.key import Key
from stepfold.store import open_store
from stepfold.store.interface import StoreError
from stepfold.store.rows import Change, Post, RunFilter, Write
from support import chain, postgres, wait_until
from support.cluster import Cluster
from support.graphs import wait
from support.rows import stored_run
from support.server import Served
from support.webhooks import RUN, callback_wait, hooked, tell_url


@pytest.fixture(params=["from sqlite", "from postgres"])
def places(request, tmp_path):
    """A source with something in it, a new target, and a key."""
    source, target = str(tmp_path / "test.db"), postgres.new_database()
    if request.param == "from postgres":
        source, target = target, source
    runs = [stored_run("z"), stored_run("due", "waiting", wake_at=5000), stored_run("a", "waiting")]
    changes = [Change("s", "n\0", b"1"), Change("s", "n\0", b"2")]
    with closing(open_store(source, "create")) as store:
        store.write([Write(runs, {"w": b"{}"}, changes, [Post("a", b"letter")])], 5)
    return source, target, Key(tmp_path / "key")


def contents(db):
    with closing(open_store(db, "read")) as store:
        return sorted(repr(each) for each in store.dump() if each[1][0] != "migrations")


def test_everything_arrives_and_goes_on_from_there(places):
    source, target, _ = places
    done = migrate(*places)
    assert (done.runs, done.unfinished, done.was_done) == (3, 2, False)
    assert contents(target) == contents(source)
    with closing(open_store(target, "write")) as store:
        assert store.backlog().take(store.now(), 5, ()) == ["a", "due"]
        assert store.write([Write([stored_run("b")], posts=[Post("a", b"next")])], 5) == [None]
        assert [row.identity.id for row in store.runs(RunFilter())] == ["b", "a", "due", "z"]
        assert [letter.body for letter in store.inbox("a")] == [b"letter", b"next"]
        assert store.census(0).statuses == {"success": 2, "waiting": 2}
    assert migrate(*places).was_done


def test_the_source_takes_no_more_changes_and_no_second_home(places, tmp_path):
    source, _, key = places
    with closing(open_store(source, "write")) as running:
        migrate(*places)
        with pytest.raises(StoreError, match="migrated"):
            running.write([Write(posts=[Post("due", b"wake")])], 5)
        running.copy_to(tmp_path / "copy.db")
    with pytest.raises(Refusal, match="can only be read"):
        open_store(source, "write")
    with pytest.raises(Refusal, match="already been migrated"):
        migrate(source, str(tmp_path / "elsewhere.db"), key)
    with closing(open_store(str(tmp_path / "copy.db"), "write")) as copy:
        assert copy.write([Write([stored_run("b")])], 5) == [None]


def test_a_copy_that_differs_is_undone_and_can_be_made_again(places, monkeypatch):
    source, target, _ = places
    kind = "postgres" if "://" in target else "sqlite"
    tables = getattr(import_module(f"stepfold.store.{kind}.transfer"), f"{kind.title()}Tables")
    insert = tables.insert

    def lossy(self, table, rows):
        insert(self, table, list(rows)[table == "events" :])

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="source in events,"):
        patch.setattr(tables, "insert", lossy)
        migrate(*places)
    assert contents(target) == []
    assert not migrate(*places).was_done
    assert contents(target) == contents(source)


def test_a_target_that_is_in_use_is_refused_before_the_source_is_sealed(places):
    source, target, _ = places
    with closing(open_store(target, "create")) as store:
        store.write([Write([stored_run("theirs")])], 5)
    with pytest.raises(Refusal, match="not empty"):
        migrate(*places)
    open_store(source, "write").close()


def test_a_resume_url_outlives_the_move_from_under_a_running_server(stepfold):
    document = hooked("hook", tell_url(), callback_wait(mode="lastNode"), mode="responseNode")
    stepfold("deploy", stepfold.file(document))
    with Served(stepfold) as old, closing(Cluster(stepfold.folder, postgres.new_database())) as new:
        reply = old.request("POST", "/webhook/hook")
        wait_until(lambda: stepfold.json("runs", "--status", "waiting"))
        assert new.json("migrate", "--db", stepfold.db, "--to", new.db)["unfinished"] == 1
        path = reply.text.removeprefix(old.url)
        assert old.request("POST", path, json={"at": "old"}).status == 503

        assert "this database has a key" in new("worker", status=2).stderr
        with Served(new, "--key-file", "stepfold.db.key") as served:
            assert served.request("POST", path, json={"at": "new"}).json["body"] == {"at": "new"}
        new.until(reply.headers[RUN], "success")
        new("verify")


def test_hints_hold_no_password_and_a_backup_is_a_sqlite_file(cluster):
    del cluster.env["STEPFOLD_DB"]
    assert "no stepfold database" in cluster("runs", "--db", cluster.db).stderr
    ran = cluster("run", cluster.file(chain(wait("Wait", 1, "days"))), "--db", cluster.db)
    assert "--db postgresql://stepfold@127.0.0.1" in ran.stdout + ran.stderr
    assert cluster.json("backup", "copy.db", "--db", cluster.db)["held"] == 1
    cluster("verify", "--db", "copy.db")
