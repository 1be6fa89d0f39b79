"""The tables that every kind of store has, in which form one is copied to another."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from msgspec.structs import astuple

from .rows import EventRow, Identity, RunRow, SnapshotRow, Summary, TableRow

Row = Sequence[Any]
Dump = Iterable[tuple[str, Row]]
"""Rows with the names of their tables, table by table."""

RUN_COLUMNS = (*Identity.__struct_fields__, *Summary.__struct_fields__, "owner")
COLUMNS: dict[str, tuple[str, ...]] = {
    "runs": ("rowid", *RUN_COLUMNS),
    "events": EventRow._fields,
    "payloads": ("run", "digest", "body"),
    "snapshots": ("run", *SnapshotRow._fields),
    "inbox": ("id", "run", "body"),
    "workflows": ("hash", "body"),
    "records": ("scope", "name", "value", "version"),
    "table_rows": ("scope", "record", *TableRow._fields),
    "table_index": ("key", "id"),
}
"""`rowid` is the order in which the runs were stored. Format 1 lacks the last two tables."""
TABLES_OF_LOGS = ("events", "snapshots")
TABLES_OF_RUNS = (*TABLES_OF_LOGS, "payloads", "inbox")
BYTES_PER_REMOVAL = 4 * 1024 * 1024
"""One write erases or deletes about so much of a run. SQLite overwrites deleted bytes, which takes
as long as it took to write them."""
BYTES_PER_PAYLOAD = 4096
"""What a payload weighs beside its bytes, since even a small row may cost a page."""
PAYLOADS_PER_REMOVAL = BYTES_PER_REMOVAL // BYTES_PER_PAYLOAD
BYTES_PER_EVENT = 512
EVENTS_PER_REMOVAL = BYTES_PER_REMOVAL // BYTES_PER_EVENT
OUTLINE = ".outline"
"""In `workflows`, a workflow's outline is stored under its hash, followed by this."""


class Tables(Protocol):
    """The tables of a store, as one transaction sees them."""

    def dump(self) -> Dump: ...

    def insert(self, table: str, rows: Iterable[Row]) -> None: ...

    def execute(self, statement: str, *values: Any) -> list[Any]: ...


def run_row(row: Row, mended_by: str | None = None) -> RunRow:
    fixed = len(Identity.__struct_fields__)
    return RunRow(Identity(*row[:fixed]), Summary(*row[fixed:-1]), row[-1], mended_by)


def run_values(row: RunRow) -> Row:
    return (*astuple(row.identity), *astuple(row.summary), row.owner)
