"""The tables, and the marks by which a file is known as ours."""

from sqlite_utils import Database

from ...engine.data import Millis
from ..formats import FORMAT_VERSION, upgrade_rows
from ..workflows import NAMED_WORKFLOW, NAMES_A_WORKFLOW
from .moving import Tables

APPLICATION_ID = 0x53544644  # "STFD"

_COUNT_NEW = """insert into tallies values (new.status, coalesce(new.held, ''), 1)
    on conflict (status, held) do update set runs = runs + 1;"""
_UNCOUNT_OLD = """update tallies set runs = runs - 1
    where status = old.status and held = coalesce(old.held, '');"""

_TABLES = f"""
create table events (
    run text not null,
    seq integer not null,
    step integer not null,
    type text not null,
    at integer not null,
    body text not null,
    hash blob not null,
    primary key (run, seq)
) without rowid;

create table payloads (
    run text not null,
    digest text not null,
    body blob not null,
    primary key (run, digest)
);

create table snapshots (
    run text not null,
    seq integer not null,
    step integer not null,
    hash blob not null,
    body blob not null,
    primary key (run, seq)
);

create table workflows (hash text primary key, body blob not null);

create table runs (
    id text primary key,
    salt blob not null,
    workflow text not null,
    workflow_name text not null,
    mode text not null,
    started_at integer not null,
    key text,
    parent text,
    origin text,
    status text not null,
    seq integer not null,
    step integer not null,
    node text,
    updated_at integer not null,
    wake_at integer,
    held text,
    error text,
    labels text,
    owner text
);
create index timers on runs (wake_at) where wake_at is not null and owner is null;
create index leases on runs (owner) where owner is not null;
create index holds on runs (held, workflow) where held is not null;
create index runs_by_status on runs (status);
create index runs_by_key on runs (key) where key is not null;
create index runs_by_parent on runs (parent) where parent is not null;
create index runs_by_origin on runs (origin) where origin is not null;

-- How many runs there are of each kind, since counting them would read them all.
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

create table inbox (id integer primary key autoincrement, run text not null, body blob not null);
create index inbox_by_run on inbox (run);

create table records (
    scope text not null,
    name text not null,
    value blob not null,
    version integer not null,
    primary key (scope, name)
);
"""

_SINCE_FORMAT_2 = f"""create index events_by_workflow
    on events ({NAMED_WORKFLOW.replace("events.", "")}) where {NAMES_A_WORKFLOW}"""


def create(database: Database) -> None:
    # Both are fixed before the first table exists. The first lets `prune` give space back.
    database.conn.execute("pragma auto_vacuum = incremental")
    database.enable_wal()
    database.executescript(
        f"""begin immediate;
        {_TABLES}
        {_SINCE_FORMAT_2};
        pragma application_id = {APPLICATION_ID};
        pragma user_version = {FORMAT_VERSION};
        commit;"""
    )


def upgrade(database: Database, now: Millis) -> None:
    with database.conn as connection:
        connection.execute("begin immediate")
        connection.execute(_SINCE_FORMAT_2)
        upgrade_rows(Tables(connection).execute, now)
        connection.execute(f"pragma user_version = {FORMAT_VERSION}")
