"""What each format has stored opens, and its runs can be replayed, verified and finished."""

import gzip
import json
import re
import subprocess
import threading
from contextlib import closing
from pathlib import Path
from runpy import run_path

import pytest

from stepfold.audit.verify import verify
from stepfold.engine.errors import Refusal
from stepfold.nodes.builtin.tables.tables import Tables
from stepfold.nodes.program import Program
from stepfold.runs.run import StoredRun
from stepfold.scheduler import Runtime, Settings
from stepfold.scheduler.shared.tables import with_tables
from stepfold.store import open_store
from stepfold.store.formats import FORMAT_VERSION
from stepfold.store.interface import StoreError
from stepfold.store.rows import RunFilter
from stepfold.store.sqlite.locks import Locks
from support import Finished, chain, complete, postgres, run, running
from support.audit import read_out, sql
from support.tables import cells_of, table_node, with_table
from support.webhooks import at_once

FORMATS = Path(__file__).with_name("formats")
MAKE = run_path(FORMATS / "make.py")
IDS = json.loads((FORMATS / "1-erasing.json").read_text())


def unpacked(name, path):
    path.write_bytes(gzip.decompress((FORMATS / name).read_bytes()))
    return str(path)


def on_postgres(name="1.postgres.sql.gz"):
    url = postgres.new_database()
    subprocess.run(
        [postgres.programs() / "psql", "--quiet", "--set=ON_ERROR_STOP=1", url],
        input=gzip.decompress((FORMATS / name).read_bytes()),
        capture_output=True,
        check=True,
    )
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, tmp_path):
    """A store of format 1, in which one run has been erased."""
    is_file = request.param == "sqlite"
    return unpacked("1-erasing.db.gz", tmp_path / "old.db") if is_file else on_postgres()


def standing(location):
    """Its format and how many erasures it has logged, once all its runs have verified."""
    with closing(open_store(location, "read")) as store:
        runs = [row.identity.id for row in store.runs(RunFilter())]
        assert [fault for run in runs for fault in verify(store, run).faults] == []
        types = [event.type for run in runs for event in store.events(run)]
        return store.format, types.count("RunErased")


def upgrade(location):
    open_store(location, "write").close()


@pytest.mark.parametrize("kind", ["1", "1 on PostgreSQL", "the present one"])
def test_a_stored_database_opens_whole(kind, stepfold):
    stepfold.env["STEPFOLD_KEY_FILE"] = str(key_file := stepfold.folder / "stepfold.db.key")
    key_file.write_text(MAKE["KEY"])
    if kind == "1":
        unpacked("1.db.gz", stepfold.db)
    elif kind == "1 on PostgreSQL":
        stepfold.env["STEPFOLD_DB"] = on_postgres()
    else:
        complete(MAKE["fill"](stepfold.db))
    db = stepfold.env.get("STEPFOLD_DB", stepfold.db)

    runs = json.loads(read_out(db, "runs", "--json"))
    assert sorted(row["status"] for row in runs) == [
        "error",
        "running",
        "success",
        *["waiting"] * 4,
    ]
    assert [each["id"] for each in stepfold.json("workflows")] == ["child", "monthly"]
    assert "Shop" in read_out(db, "credentials", "list")
    assert len(json.loads(read_out(db, "verify", "--json"))) == len(runs)

    ids = {row["key"]: row["id"] for row in runs}
    trace = read_out(db, "replay", ids["finished"], "--trace")
    for key in ("crashed", "timer", "callback", "parent"):
        ended = stepfold.json("resume", ids[key], "--now")
        (task,) = ended["data"]["resultData"]["runData"]["End"]
        assert [item["json"]["done"] for item in task["data"]["main"][0]] == ["yes"] * 4
    assert read_out(db, "replay", ids["crashed"], "--trace") == trace
    read_out(db, "verify")

    read_out(db, "prune", "--keep", 0)
    assert [each["id"] for each in stepfold.json("workflows")] == ["child", "monthly"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_runs_of_the_first_format_rehearse_as_the_same_without_an_upgrade(kind, tmp_path):
    db = unpacked("1.db.gz", tmp_path / "old.db") if kind == "sqlite" else on_postgres()

    async def rehearse():
        settings = Settings(db, key_file=tmp_path / "no.key")
        async with Runtime.open(settings, "read", uses_key=False).reading() as runtime:
            kept = [row.identity for row in runtime.store.runs(RunFilter()) if row.identity.salt]
            found = []
            for each in kept:
                program = Program(StoredRun(runtime.store, each).replay().workflow)
                found += [run async for run in runtime.rehearsals.rehearse(program, [each])]
            return found

    unerased = 7 if kind == "sqlite" else 6
    assert [each.differences for each in complete(rehearse())] == [[]] * unerased
    assert standing(db)[0] == 1


def test_reading_upgrades_nothing_and_writing_logs_the_old_erasures_once(old):
    assert standing(old) == (1, 0)
    at_once(*[lambda: upgrade(old)] * 4)
    assert standing(old) == (FORMAT_VERSION, 1)


def schema_of(db):
    """What SQLite makes of the schema, however the statements that made it were spelled."""
    tables = "sqlite_master as m, pragma_table_info(m.name) as c"
    columns = sql(db, f"select m.name, cid, c.name, lower(c.type), [notnull], pk from {tables}")
    statements = {
        name: re.sub(r'[\s"]', "", text.lower())
        for name, text in sql(db, "select name, coalesce(sql, '') from sqlite_master")
    }
    for table in {name for name, *_ in columns}:
        statements[table] = re.findall("withoutrowid|autoincrement", statements[table])
    return sorted(columns), statements, sql(db, "select name from _sqlite_migrations order by id")


def test_an_upgraded_file_has_the_same_schema_as_a_new_one(tmp_path):
    upgrade(old := unpacked("1.db.gz", tmp_path / "old.db"))
    open_store(new := str(tmp_path / "new.db"), "create").close()
    assert schema_of(old) == schema_of(new)


def test_a_file_that_cannot_be_written_is_read_as_it_is(tmp_path):
    db = Path(unpacked("1-erasing.db.gz", tmp_path / "old.db"))
    before = db.read_bytes()
    db.chmod(0o400)
    for words in (["runs"], ["verify"], ["history", IDS["erased"]], ["export", "last", "-o-"]):
        read_out(db, *words)
    assert db.read_bytes() == before


def test_an_upgrade_that_fails_changes_nothing(tmp_path):
    db = unpacked("1-erasing.db.gz", tmp_path / "old.db")
    sql(db, "create trigger full before insert on records begin select raise(abort, 'full'); end")
    with pytest.raises(StoreError, match="full"):
        upgrade(db)
    assert standing(db) == (1, 0)
    assert not sql(db, "select 1 from sqlite_master where name = '_sqlite_migrations'")
    sql(db, "drop trigger full")
    upgrade(db)
    assert standing(db) == (FORMAT_VERSION, 1)


def test_a_file_is_not_upgraded_under_an_older_server(tmp_path):
    db = unpacked("1-erasing.db.gz", tmp_path / "old.db")
    with closing(Locks(Path(db))) as locks:
        locks.renew_lease("old-server-1", until=1000)
        with pytest.raises(Refusal, match=r"older stepfold is still running.*old-server-1"):
            upgrade(db)
    assert standing(db) == (1, 0)


LAST_QUEUE_MIGRATION = "03.04.00_50_post_add_retry_failed_job_procedure.sql"
ITS_TRIGGER = "procrastinate_trigger_status_events_update_v1"


def with_an_older_queue():
    """A database that lacks one of Procrastinate's migrations, and the trigger that it makes."""
    open_store(url := postgres.new_database(), "create").close()
    postgres.query(url, f"drop trigger {ITS_TRIGGER} on procrastinate_jobs")
    postgres.query(url, "delete from queue_migrations where name = %s", LAST_QUEUE_MIGRATION)
    return url


def queue_of(url):
    triggers = "select tgname from pg_trigger where not tgisinternal order by 1"
    return postgres.query(url, triggers), postgres.query(url, "table queue_migrations order by 1")


def test_procrastinates_migrations_are_applied_once_and_only_by_a_writer():
    open_store(new := postgres.new_database(), "create").close()
    upgrade(first_format := on_postgres())
    assert queue_of(first_format) == queue_of(new)

    open_store(behind := with_an_older_queue(), "read").close()
    assert (ITS_TRIGGER,) not in queue_of(behind)[0]
    at_once(*[lambda: upgrade(behind)] * 4)
    assert queue_of(behind) == queue_of(new)

    postgres.query(new, "insert into queue_migrations values ('99.00.00_01_pre_new.sql')")
    open_store(new, "read").close()
    with pytest.raises(Refusal, match="migrated by a newer Procrastinate"):
        upgrade(new)


@pytest.mark.parametrize(
    ("older", "refusal", "erasures"),
    [
        (on_postgres, "older stepfold is still running", 1),
        (with_an_older_queue, "Procrastinate .* must migrate", 0),
    ],
)
def test_postgres_is_not_upgraded_under_an_older_server_but_outwaits_a_dead_one(
    older, refusal, erasures
):
    url, is_dead = older(), threading.Event()
    soon = "extract(epoch from now()) * 1000 + %s"
    postgres.query(url, f"insert into leases values ('old-server-1', {soon})", 60_000)

    def renew():
        while not is_dead.wait(0.02):
            postgres.query(url, "update leases set until = until + 1")

    def be_refused():
        try:
            with pytest.raises(Refusal, match=f"{refusal}.*old-server-1"):
                upgrade(url)
        finally:
            is_dead.set()

    at_once(renew, be_refused)
    postgres.query(url, f"update leases set until = {soon}", 300)
    upgrade(url)
    assert standing(url) == (FORMAT_VERSION, erasures)


def test_a_backup_of_an_old_store_is_upgraded(old, tmp_path):
    read_out(old, "backup", tmp_path / "copy.db")
    assert (standing(old), standing(str(tmp_path / "copy.db"))) == ((1, 0), (FORMAT_VERSION, 1))


def test_exports_of_the_first_version_import(tmp_path):
    db = tmp_path / "new.db"
    for name in ("1-waiting", "1-erased", "1-erased"):
        read_out(db, "import", FORMATS / f"{name}.stepfold.json")
    assert standing(str(db)) == (FORMAT_VERSION, 1)


def test_erasing_finds_what_runs_of_the_first_format_left(tmp_path):
    def held(*texts):
        return [text for text in texts if text.encode() in db.read_bytes()]

    def sessions():
        found = sql(db, "select name, value from records where name like 'memory%'")
        return {name: [each[0]["text"] for each in json.loads(value)] for name, value in found}

    db = Path(unpacked("1-erasing.db.gz", tmp_path / "old.db"))
    texts = ("pruned@example.test", "My PIN", "Cats purr", "Trains run")
    assert held(*texts) == [*texts]
    read_out(db, "erase", IDS["ann again"], IDS["pets"])
    assert held(*texts) == ["Trains run"]
    assert sessions() == {"memory/ann": ["Hello"], "memory/bob": ["Hello"]}
    read_out(db, "erase", IDS["ann"])
    assert sessions() == {"memory/bob": ["Hello"]}


@pytest.mark.parametrize("way", ["upgrade", "backup", "migrate"])
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_data_tables_of_format_1_are_moved_out_of_their_pages(kind, way, tmp_path):
    is_file, copy = kind == "sqlite", str(tmp_path / "copy.db")
    old = (
        unpacked("1-tables.db.gz", tmp_path / "old.db")
        if is_file
        else on_postgres("1-tables.postgres.sql.gz")
    )
    with closing(open_store(old, "read")) as store, pytest.raises(Refusal, match="backup COPY"):
        with_tables(store, Tables.all)

    if way == "upgrade":
        upgrade(db := old)
    elif way == "backup":
        read_out(old, "backup", db := copy)
    else:
        read_out(old, "migrate", "--to", db := postgres.new_database() if is_file else copy)
        with pytest.raises(Refusal, match="can only be read"):
            with_table(old, name="late")

    listed = json.loads(read_out(db, "tables", "list", "--json"))
    assert [(each["name"], each["rows"]) for each in listed] == [("fruit", 301), ("empty", 0)]
    assert cells_of(db, "price") == [*range(1, 301), None]
    assert run(chain(table_node("insert")), db=db).json()[0]["id"] == 302
    with closing(open_store(db, "read")) as store:
        assert not [name for _, name in store.record_names("", "~") if "tables/page" in name]
        waiting = [row.identity.id for row in store.runs(RunFilter(("waiting",)))]

    async def go_on():
        async with running(db) as runtime:
            for name in waiting:
                await runtime.repairs.resume(name, now=True)
                await runtime.settled(name)
            return [[row["id"] for row in Finished(runtime.store, name).json()] for name in waiting]

    if way != "backup":  # which holds the runs
        assert complete(go_on()) == [[301, 302], [301]]  # the fork has a row of its own
    assert standing(db) == (FORMAT_VERSION, 0)
