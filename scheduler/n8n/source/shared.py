"""What outlives n8n's executions: credentials, data tables, and what Remove Duplicates has seen."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct

from ....nodes.sdk.moments import iso
from .database import Database, Row, json_of, millis_of
from .keys import Keys

_OWN_COLUMNS = (("id", "number"), ("createdAt", "date"), ("updatedAt", "date"))


class SavedCredential(Struct, frozen=True):
    id: str
    name: str
    type: str
    fields: Callable[[], dict[str, Any]]
    """Raises `Refusal` without the right key."""


class SeenKeys(Struct, frozen=True):
    workflow_id: str
    node_id: str | None
    """None if all the workflow's nodes share them."""
    mode: str
    seen: Any
    """In the mode `entries`, a hash of each value. In the others, the highest number or date."""


class SavedTable(Struct, frozen=True):
    id: str
    name: str
    columns: list[tuple[str, str]]
    """Their names and types."""
    rows: Callable[[], list[Row]]
    """As a Data Table node would give them."""


def read_credentials(database: Database, keys: Keys) -> list[SavedCredential]:
    def fields(encrypted: str) -> dict[str, Any]:
        return json_of(keys.decrypt(encrypted))

    return [
        SavedCredential(str(row["id"]), row["name"], row["type"], partial(fields, row["data"]))
        for row in database.rows("credentials_entity", "ORDER BY name, id")
    ]


def read_seen_keys(database: Database) -> list[SeenKeys]:
    found: list[SeenKeys] = []
    for row in database.rows("processed_data"):
        value, node_id = json_of(row["value"]), row["context"].removeprefix("n:") or None
        found.append(SeenKeys(row["workflowId"], node_id, value["mode"], value.get("data")))
    return found


def read_tables(database: Database) -> list[SavedTable]:
    tables: list[SavedTable] = []
    for table in database.rows("data_table", 'ORDER BY "createdAt", id'):
        clauses = 'WHERE "dataTableId" = ? ORDER BY "index"'
        rows = database.rows("data_table_column", clauses, table["id"])
        columns = [(row["name"], row["type"]) for row in rows]
        read = partial(_rows_of, database, table["id"], columns)
        tables.append(SavedTable(table["id"], table["name"], columns, read))
    return tables


def _rows_of(database: Database, table_id: str, columns: list[tuple[str, str]]) -> list[Row]:
    return [
        {name: _cell(row[name], kind) for name, kind in (*columns, *_OWN_COLUMNS)}
        for row in database.rows(f"data_table_user_{table_id}", "ORDER BY id")
    ]


def _cell(value: Any, kind: str) -> Any:
    if value is None or kind == "string":
        return value
    if kind == "date":
        return iso(millis_of(value) or 0)
    if kind == "boolean":
        return bool(value)
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(value)
