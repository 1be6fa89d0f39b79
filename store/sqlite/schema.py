"""The tables of a SQLite file, as the migrations that make them.

A new file and an older one go through the same migrations, and sqlite-utils records in the file
which ones it has had. To change the schema, add a function at the end, and never change one that
has been released. Opening a file looks only at its format, so the first new migration after a
release must also raise `FORMAT_VERSION`.

sqlite-utils' table API has no words for a table without rowid, a partial index, a trigger or
`autoincrement`, so those are written in SQL.
"""

from sqlite_utils import Database, Migrations

from ...engine.data import Millis
from ..formats import FORMAT_VERSION, upgrade_rows
from ..workflows import NAMED_WORKFLOW, NAMES_A_WORKFLOW
from .transfer import SqliteTables

APPLICATION_ID = 0x53544644  # "STFD"

migrations = Migrations("stepfold")


def migrate(database: Database, now: Millis) -> None:
    """Brings a blank or older file up to date in one commit. The caller holds the write lock."""
    with database.conn as connection:
        connection.execute("begin immediate")
        is_old = 0 < _format_of(database) < FORMAT_VERSION
        migrations.apply(database)
        if is_old:
            upgrade_rows(SqliteTables(connection), now)
        connection.execute(f"pragma application_id = {APPLICATION_ID}")
        connection.execute(f"pragma user_version = {FORMAT_VERSION}")


def _format_of(database: Database) -> int:
    return database.conn.execute("pragma user_version").fetchone()[0]


def _create_table(database: Database, name: str, pk: tuple[str, ...], /, **columns: type) -> None:
    """Creates a table in which no column may be null."""
    database.table(name).create(columns, pk=pk, not_null=columns)


_EVENTS = """create table events (
    run text not null,
    seq integer not null,
    step integer not null,
    type text not null,
    at integer not null,
    body text not null,
    hash blob not null,
    primary key (run, seq)
) without rowid"""

_INBOX = """create table inbox (
    id integer primary key autoincrement, run text not null, body blob not null
)"""

_RUNS = {
    "id": str,
    "salt": bytes,
    "workflow": str,
    "workflow_name": str,
    "mode": str,
    "started_at": int,
    "key": str,
    "parent": str,
    "origin": str,
    "status": str,
    "seq": int,
    "step": int,
    "node": str,
    "updated_at": int,
    "wake_at": int,
    "held": str,
    "error": str,
    "labels": str,
    "owner": str,
}
_OPTIONAL_IN_RUNS = {
    "key",
    "parent",
    "origin",
    "node",
    "wake_at",
    "held",
    "error",
    "labels",
    "owner",
}

_PARTIAL_INDEXES = """
create index timers on runs (wake_at) where wake_at is not null and owner is null;
create index leases on runs (owner) where owner is not null;
create index holds on runs (held, workflow) where held is not null;
create index runs_by_key on runs (key) where key is not null;
create index runs_by_parent on runs (parent) where parent is not null;
create index runs_by_origin on runs (origin) where origin is not null;
"""

# Triggers keep a count of the runs of each kind, because counting them would read them all.
_COUNT_NEW = """insert into tallies values (new.status, coalesce(new.held, ''), 1)
    on conflict (status, held) do update set runs = runs + 1;"""
_UNCOUNT_OLD = """update tallies set runs = runs - 1
    where status = old.status and held = coalesce(old.held, '');"""
_TALLIES = f"""
create table tallies (
    status text not null,
    held text not null,
    runs integer not null,
    primary key (status, held)
) without rowid;
create trigger run_added after insert on runs begin {_COUNT_NEW} end;
create trigger run_deleted after delete on runs begin {_UNCOUNT_OLD} end;
create trigger run_changed after update of status, held on runs
when new.status != old.status or new.held is not old.held begin {_UNCOUNT_OLD} {_COUNT_NEW} end;
"""


@migrations()
def create_format_1(database: Database) -> None:
    if _format_of(database):
        return  # Format 1 made these same tables, but kept no record of migrations.
    database.conn.execute(_EVENTS)
    _create_table(database, "payloads", ("run", "digest"), run=str, digest=str, body=bytes)
    _create_table(
        database, "snapshots", ("run", "seq"), run=str, seq=int, step=int, hash=bytes, body=bytes
    )
    _create_table(
        database, "records", ("scope", "name"), scope=str, name=str, value=bytes, version=int
    )
    database.table("workflows").create({"hash": str, "body": bytes}, pk="hash", not_null=["body"])

    required = _RUNS.keys() - _OPTIONAL_IN_RUNS - {"id"}
    runs = database.table("runs").create(_RUNS, pk="id", not_null=required)
    runs.create_index(["status"], "runs_by_status")
    database.executescript(_PARTIAL_INDEXES + _TALLIES)

    database.conn.execute(_INBOX)
    database.table("inbox").create_index(["run"], "inbox_by_run")


@migrations()
def index_events_by_workflow(database: Database) -> None:
    """With this index, `prune` and `erase` can tell quickly whether a workflow is still in use."""
    workflow = NAMED_WORKFLOW.replace("events.", "")
    database.conn.execute(
        f"create index events_by_workflow on events ({workflow}) where {NAMES_A_WORKFLOW}"
    )


@migrations()
def create_data_tables(database: Database) -> None:
    columns = {"scope": str, "record": str, "id": int, "cells": str, "sealed": bytes}
    required = columns.keys() - {"sealed"}
    database.table("table_rows").create(columns, pk=("scope", "record", "id"), not_null=required)
    database.conn.execute(
        "create table table_index (key blob primary key, id integer not null) without rowid"
    )


@migrations()
def index_successes(database: Database) -> None:
    database.conn.execute(
        "create index successes on runs (workflow, updated_at) where status = 'success'"
    )
