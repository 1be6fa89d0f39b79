"""One n8n's storage: its database, the files beside it, and its key."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from ....engine.errors import Refusal
from ....nodes.sdk.json_input import parse_json
from ....nodes.sdk.moments import iso
from ....store.location import is_url
from .database import Database, Row, json_of, millis_of
from .executions import Execution
from .files import Files
from .keys import Keys
from .sqlite import open_sqlite
from .workflows import SavedWorkflow, saved_workflow

DATABASE_FILE = "database.sqlite"
PAGE = 500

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


class N8nSource:
    def __init__(self, database: Database, folder: Path | None, key: str | None) -> None:
        self.database = database
        self.keys = Keys(database, key or _key_in(folder))
        self._files = Files(database, folder)

    def workflows(self) -> list[SavedWorkflow]:
        rows = self.database.rows("workflow_entity", "ORDER BY name, id")
        return [saved_workflow(self.database, row) for row in rows]

    def executions(
        self, statuses: Sequence[str], workflow_id: str | None = None
    ) -> Iterator[Execution]:
        """The newest come first. The statuses are n8n's, such as `success` and `waiting`."""
        # n8n marks with `deletedAt` those that it never meant to keep, whatever their status.
        where = f'WHERE "deletedAt" IS NULL AND status IN ({", ".join("?" * len(statuses))})'
        values: list[Any] = list(statuses)
        if workflow_id is not None:
            where += ' AND "workflowId" = ?'
            values.append(workflow_id)

        before = 2**63 - 1
        clauses = f"{where} AND id < ? ORDER BY id DESC LIMIT {PAGE}"
        while page := self.database.rows("execution_entity", clauses, *values, before):
            yield from (Execution(row, self.database, self._files) for row in page)
            before = page[-1]["id"]

    def execution(self, execution_id: str) -> Execution | None:
        row = self.database.row("execution_entity", "id", int(execution_id))
        return Execution(row, self.database, self._files) if row else None

    def credentials(self) -> list[SavedCredential]:
        def fields(encrypted: str) -> dict[str, Any]:
            return json_of(self.keys.decrypt(encrypted))

        return [
            SavedCredential(str(row["id"]), row["name"], row["type"], partial(fields, row["data"]))
            for row in self.database.rows("credentials_entity", "ORDER BY name, id")
        ]

    def seen_keys(self) -> list[SeenKeys]:
        found: list[SeenKeys] = []
        for row in self.database.rows("processed_data"):
            value, node_id = json_of(row["value"]), row["context"].removeprefix("n:") or None
            found.append(SeenKeys(row["workflowId"], node_id, value["mode"], value.get("data")))
        return found

    def tables(self) -> list[SavedTable]:
        tables: list[SavedTable] = []
        for table in self.database.rows("data_table", 'ORDER BY "createdAt", id'):
            clauses = 'WHERE "dataTableId" = ? ORDER BY "index"'
            rows = self.database.rows("data_table_column", clauses, table["id"])
            columns = [(row["name"], row["type"]) for row in rows]
            read = partial(_rows_of, self.database, table["id"], columns)
            tables.append(SavedTable(table["id"], table["name"], columns, read))
        return tables

    def variables(self) -> list[tuple[str, str]]:
        """Each of n8n's projects may have its own variable of one name."""
        rows = self.database.rows("variables", "ORDER BY id")
        return [(row["key"], row["value"] or "") for row in rows]


@contextmanager
def open_source(
    source: str, key: str | None = None, folder: Path | None = None
) -> Generator[N8nSource]:
    """The source is n8n's data folder, its SQLite file, or the URL of its PostgreSQL database.

    The data folder has the key and the files, so `folder` names it if the source does not. n8n may
    be running: all that is read is as it was when the block began.
    """
    if is_url(source):
        opening = _open_postgres(source)
    else:
        path = Path(source)
        path = _data_folder(path) / DATABASE_FILE if path.is_dir() else path
        opening, folder = open_sqlite(path), folder or path.parent
    with opening as database:
        yield N8nSource(database, folder and _data_folder(folder), key)


def _open_postgres(url: str) -> AbstractContextManager[Database]:
    if find_spec("psycopg") is None:
        raise Refusal('PostgreSQL needs an extra. In the clone, run: pip install ".[postgres]"')
    from .postgres import open_postgres

    return open_postgres(url)


def _data_folder(folder: Path) -> Path:
    """What n8n calls its user folder holds the data folder."""
    return folder / ".n8n" if (folder / ".n8n").is_dir() else folder


def _key_in(folder: Path | None) -> str | None:
    with suppress(OSError, Refusal):  # whatever needs the key says so
        match folder and parse_json((folder / "config").read_bytes()):
            case {"encryptionKey": str(key)}:
                return key
            case _:
                pass
    return None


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
