"""Statements that change many rows, which they are given as an array for each column."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...engine.portions import portions
from ..tables import (
    BYTES_PER_PAYLOAD,
    BYTES_PER_REMOVAL,
    COLUMNS,
    EVENTS_PER_REMOVAL,
    PAYLOADS_PER_REMOVAL,
    RUN_COLUMNS,
    TABLES_OF_LOGS,
    Row,
)
from .session import Connection, execute
from .values import Array, Kind

BYTES_PER_STATEMENT = 16 * 1024 * 1024
"""A message to the server holds 1 GB at most."""
_BYTES_PER_ROW = 1024

_NUMBERS = {"rowid", "seq", "step", "at", "started_at", "updated_at", "wake_at", "version"}
_BLOBS = {"salt", "hash", "body", "value", "sealed"}
_EXCEPTIONS: dict[tuple[str, str], Kind] = {
    ("events", "body"): "text",
    ("workflows", "hash"): "text",
    ("inbox", "id"): "int8",
    ("table_rows", "id"): "int8",
    ("table_index", "id"): "int8",
    ("table_index", "key"): "bytea",
}


class Bulk(NamedTuple):
    sql: str
    """It gives rows, so that it can be made one of several parts."""
    kinds: tuple[Kind, ...]


def bulk(sql: str, **columns: Kind) -> Bulk:
    """`{given}` in it stands for a table named `given`, with those columns."""
    arrays = ", ".join(f"?::{kind}[]" for kind in columns.values())
    given = f"unnest({arrays}) as given ({', '.join(columns)})"
    return Bulk(sql.format(given=given), tuple(columns.values()))


def insertion(table: str, columns: Sequence[str] = (), on_conflict: str = "") -> Bulk:
    kinds: dict[str, Kind] = {name: _kind(table, name) for name in columns or COLUMNS[table]}
    sql = f"insert into {table} ({', '.join(kinds)}) select * from {{given}} {on_conflict}"
    return bulk(f"{sql} returning 1", **kinds)


def together(connection: Connection, parts: Mapping[Bulk, Sequence[Row]]) -> None:
    """One statement, whose parts are made in their order. None sees the changes of another."""
    if not (parts := {part: rows for part, rows in parts.items() if rows}):
        return
    named = ", ".join(f"part{n} as ({part.sql})" for n, part in enumerate(parts))
    counts = ", ".join(f"(select count(*) from part{n})" for n in range(len(parts)))
    arrays = (
        Array(kind, column)
        for part, rows in parts.items()
        for kind, column in zip(part.kinds, zip(*rows, strict=True), strict=True)
    )
    execute(connection, f"with {named} select {counts}", *arrays)


def in_portions(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """As many as suit one statement."""
    return portions(rows, _weight, BYTES_PER_STATEMENT)


def _weight(row: Row) -> int:
    return _BYTES_PER_ROW + sum(len(value) for value in row if isinstance(value, bytes | str))


def _kind(table: str, column: str) -> Kind:
    usual = "int8" if column in _NUMBERS else "bytea" if column in _BLOBS else "text"
    return _EXCEPTIONS.get((table, column), usual)


_RUN_AS_GIVEN = ", ".join(f"{name} = excluded.{name}" for name in RUN_COLUMNS[1:])

ADD_RUNS = insertion("runs", RUN_COLUMNS)
CHANGE_RUNS = insertion("runs", RUN_COLUMNS, f"on conflict (id) do update set {_RUN_AS_GIVEN}")
ADD_EVENTS = insertion("events")
ADD_SNAPSHOTS = insertion("snapshots")
ADD_PAYLOADS = insertion("payloads", on_conflict="on conflict do nothing")
ADD_WORKFLOWS = insertion("workflows", on_conflict="on conflict do nothing")
ADD_MESSAGES = insertion("inbox", ("run", "body"))
ADD_RECORDS = insertion("records")
CHANGE_RECORDS = insertion(
    "records",
    on_conflict="""on conflict (scope, hashed(name))
    do update set value = excluded.value, version = excluded.version""",
)
DELETE_RECORDS = bulk(
    """delete from records where ctid = any(array(
        select (
            select ctid from records where scope = given.scope and hashed(name) = hashed(given.name)
        ) from {given}
    )) returning 1""",
    scope="text",
    name="text",
)
DELETE_MESSAGES = Bulk("delete from inbox where id = any(?::int8[]) returning 1", ("int8",))
DELETE_RUNS = Bulk("delete from runs where id = any(?::text[]) returning 1", ("text",))
DELETE_INBOXES = Bulk("delete from inbox where run = any(?::text[]) returning 1", ("text",))
DELETE_FIRST_PAYLOADS = bulk(
    f"""delete from payloads where ctid = any(array(
        select place from {{given}}, lateral (
            select place, sum(weight) over (order by digest) - weight as before from (
                select ctid as place, digest, length(body) + {BYTES_PER_PAYLOAD} as weight
                from payloads where run = given.run order by digest limit {PAYLOADS_PER_REMOVAL}
            ) as first
        ) as weighed where before < {BYTES_PER_REMOVAL}
    )) returning 1""",
    run="text",
)
DELETE_STARTS_OF_LOGS = [
    bulk(
        f"""delete from {table} where ctid = any(array(
            select place from {{given}}, lateral (
                select ctid as place from {table} where run = given.run
                order by seq limit {EVENTS_PER_REMOVAL}
            ) as first
        )) returning 1""",
        run="text",
    )
    for table in TABLES_OF_LOGS
]
COUNT_RUNS = bulk(
    """insert into tallies select mod(pg_backend_pid(), 256), * from {given}
    on conflict (shard, status, held) do update set runs = tallies.runs + excluded.runs
    returning 1""",
    status="text",
    held="text",
    runs="int8",
)
