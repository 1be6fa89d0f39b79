"""Sets up the schema `stepfold`, knows it again, and upgrades it."""

import time
from functools import partial
from pathlib import Path

from ...engine.errors import Refusal
from ..formats import FORMAT_VERSION, check_known, in_use, upgrade_rows
from ..workflows import NAMED_WORKFLOW, NAMES_A_WORKFLOW
from .session import Connection, execute, script

OLDEST_SERVER = 13
LEASE_POLL_S = 0.1

_SETUP_LOCK = 0x53544644  # "STFD"
_BEGIN_SLOW_WORK = "begin; set local idle_in_transaction_session_timeout = 0"
_TABLES = "select relname::text from pg_class where relnamespace = to_regnamespace('stepfold')"
_NOW = "(extract(epoch from clock_timestamp()) * 1000)::bigint"

_SINCE_FORMAT_2 = f"""create index events_by_workflow
    on events (({NAMED_WORKFLOW} collate "C")) where {NAMES_A_WORKFLOW}"""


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
    from procrastinate.schema import SchemaManager

    if connection.info.server_version < OLDEST_SERVER * 10_000:
        raise Refusal(f"{name} is too old: stepfold needs PostgreSQL {OLDEST_SERVER} or later")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise Refusal(f"{name} has the encoding {encoding}, and stepfold needs UTF8")

    script(connection, f"{_BEGIN_SLOW_WORK}; select pg_advisory_xact_lock({_SETUP_LOCK})")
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
    connection.commit()


def upgrade(connection: Connection, name: str) -> None:
    script(connection, _BEGIN_SLOW_WORK)
    (((version,),),) = script(connection, "select version from format for update")
    if version < FORMAT_VERSION:  # another process may have been quicker
        _outwait_leases(connection, name)
        script(connection, f"set local enable_seqscan = on; {_SINCE_FORMAT_2}")
        ((now,),) = execute(connection, f"select {_NOW}")
        upgrade_rows(partial(execute, connection), now)
        script(connection, f"update format set version = {FORMAT_VERSION}")
    connection.commit()


def _outwait_leases(connection: Connection, name: str) -> None:
    """The lease of a process that has crashed runs out, and that of a live one is renewed."""
    query = f"select owner, until from leases where until > {_NOW}"
    leases = first = set(execute(connection, query))
    while leases:
        time.sleep(LEASE_POLL_S)
        leases = set(execute(connection, query))
        if renewed := leases - first:
            raise in_use(name, sorted(owner for owner, _ in renewed))
