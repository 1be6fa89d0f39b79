"""Sets up the schema `stepfold`, knows it again, and upgrades it.

The schema holds our tables and Procrastinate's. Ours change with the format. Procrastinate's change
with its releases, which bring migration files but leave it to their users to know which have been
applied. The table `queue_migrations` records that.
"""

import time
from pathlib import Path

from procrastinate.schema import SchemaManager

from ...engine.errors import Refusal
from ..formats import FORMAT_VERSION, check_known, in_use, upgrade_rows
from ..workflows import NAMED_WORKFLOW, NAMES_A_WORKFLOW
from .session import Connection, execute, script
from .transfer import PostgresTables

OLDEST_SERVER = 13
LEASE_POLL_S = 0.1

_SETUP_LOCK = 0x53544644  # "STFD"
_BEGIN_SLOW_WORK = "begin; set local idle_in_transaction_session_timeout = 0"
_BEGIN_SETUP = f"{_BEGIN_SLOW_WORK}; select pg_advisory_xact_lock({_SETUP_LOCK})"
_TABLES = "select relname::text from pg_class where relnamespace = to_regnamespace('stepfold')"
_NOW = "(extract(epoch from clock_timestamp()) * 1000)::bigint"

_SINCE_FORMAT_2 = f"""create index events_by_workflow
    on events (({NAMED_WORKFLOW} collate "C")) where {NAMES_A_WORKFLOW};
create index successes on runs (workflow, updated_at) where status = 'success';
create table table_rows (
    scope text collate "C" not null,
    record text collate "C" not null,
    id bigint not null,
    cells text not null,
    sealed bytea,
    primary key (scope, record, id)
);
create table table_index (key bytea primary key, id bigint not null)"""

_LAST_QUEUE_MIGRATION_IN_FORMAT_1 = "03.04.00_50_post_add_retry_failed_job_procedure.sql"
"""Format 1 was always made with Procrastinate 3.10, and this is that version's last migration."""


def format_of(connection: Connection, name: str) -> int:
    """0 if there is no schema. One that is not ours, or of a newer format, is refused untouched."""
    (tables,) = script(connection, _TABLES)
    if not tables:
        return 0
    if ("format",) not in tables:
        raise Refusal(f"{name} has a schema named stepfold that stepfold did not make")
    (((version,),),) = script(connection, "select version from format")
    check_known(version, name)
    return version


def set_up(connection: Connection, name: str) -> None:
    if connection.info.server_version < OLDEST_SERVER * 10_000:
        raise Refusal(f"{name} is too old: stepfold needs PostgreSQL {OLDEST_SERVER} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Refusal(f"{name} has the encoding {encoding}, and stepfold needs UTF8")

    script(connection, _BEGIN_SETUP)
    if not format_of(connection, name):
        (((schema,),),) = script(connection, "select to_regnamespace('stepfold')")
        statements = (
            "" if schema else "create schema stepfold",
            SchemaManager.get_schema(),
            Path(__file__).with_name("schema.sql").read_text(),
            _SINCE_FORMAT_2,
            f"insert into format values ({FORMAT_VERSION})",
        )
        script(connection, ";\n".join(statements))
        _start_queue_history(connection, [*_queue_migrations()])
    connection.commit()


def upgrade(connection: Connection, name: str) -> None:
    script(connection, _BEGIN_SLOW_WORK)
    (((version,),),) = script(connection, "select version from format for update")
    if version < FORMAT_VERSION:  # another process may have been quicker
        if owners := _live_owners(connection):
            raise in_use(name, owners)
        last = _LAST_QUEUE_MIGRATION_IN_FORMAT_1
        _start_queue_history(connection, [each for each in _queue_migrations() if each <= last])
        script(connection, f"set local enable_seqscan = on; {_SINCE_FORMAT_2}")
        ((now,),) = execute(connection, f"select {_NOW}")
        upgrade_rows(PostgresTables(connection), now)
        script(connection, f"update format set version = {FORMAT_VERSION}")
    connection.commit()


def migrate_queue(connection: Connection, name: str) -> None:
    """Applies the migrations of the installed Procrastinate that the database has not had.

    Each has its own commit, because one may use a value that the one before added to an enum.
    """
    while _next_queue_migration(connection, name):
        script(connection, _BEGIN_SETUP)
        if path := _next_queue_migration(connection, name):  # another process may have been quicker
            # A migration may drop functions that an older Procrastinate calls.
            if owners := _live_owners(connection):
                raise Refusal(
                    f"the Procrastinate that is installed here must migrate the queue in {name}, "
                    "but processes with an older one are still using it. Install their version "
                    f"of Procrastinate here, or stop them first: {', '.join(owners)}"
                )
            script(connection, f"set local enable_seqscan = on; {path.read_text('utf-8')}")
            execute(connection, "insert into queue_migrations values (?)", path.name)
        connection.commit()


def _queue_migrations() -> dict[str, Path]:
    """The migration files of the installed Procrastinate, in the order in which they apply."""
    paths = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    return {path.name: path for path in paths}


def _start_queue_history(connection: Connection, applied: list[str]) -> None:
    script(connection, "create table queue_migrations (name text primary key)")
    execute(connection, "insert into queue_migrations select unnest(?::text[])", applied)


def _next_queue_migration(connection: Connection, name: str) -> Path | None:
    known = _queue_migrations()
    (rows,) = script(connection, "select name from queue_migrations")
    applied: set[str] = {each for (each,) in rows}
    if unknown := applied - known.keys():
        raise Refusal(
            f"the queue in {name} has been migrated by a newer Procrastinate ({max(unknown)}). "
            "Upgrade it here too: pip install --upgrade procrastinate"
        )
    return next((path for each, path in known.items() if each not in applied), None)


def _live_owners(connection: Connection) -> list[str]:
    """Waits until it can tell: a crashed process's lease runs out, and a live one's is renewed."""
    query = f"select owner, until from leases where until > {_NOW}"
    leases = first = set(execute(connection, query))
    while leases:
        time.sleep(LEASE_POLL_S)
        leases = set(execute(connection, query))
        if renewed := leases - first:
            return sorted(owner for owner, _ in renewed)
    return []
