"""One table as one attempt sees it. A change that is refused leaves it as it was."""

from collections.abc import Callable, Sequence

import msgspec
from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.rows import Filter, Order, Row, Rows
from .columns import SYSTEM_COLUMNS, Column, check_columns

MAX_ROWS = 100_000
MAX_BYTES = 50_000_000
"""Of a table's rows as JSON, without their empty cells."""

_ALL_ROWS, _BY_ID = Filter(), Order()


class Head(Struct, omit_defaults=True):
    """Every change to a table changes its head, so of two made at once, one is refused."""

    columns: list[Column]
    created_at: str
    updated_at: str
    revision: int = 0
    last_id: int = 0
    count: int = 0
    size: int = 0
    is_private: bool = False
    """Its rows are a fork's own."""


class Table:
    def __init__(
        self, id: str, name: str, head: Head, rows: Rows, now: Callable[[], str], in_fork: bool
    ) -> None:
        self.id = id
        self.name = name
        self.head = head
        self.now = now
        self.is_changed = False
        self.stored = rows
        self._in_fork = in_fork
        self._by_name = {column.name: column for column in (*head.columns, *SYSTEM_COLUMNS)}

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise NodeError(
                f"The data table {self.name!r} has no column {name!r}",
                description=f"Its columns are {', '.join(self._by_name)}.",
            )
        return self._by_name[name]

    def rows(
        self, matching: Filter = _ALL_ROWS, order: Order = _BY_ID, limit: int | None = None
    ) -> list[Row]:
        return self.stored.find(matching, order, limit)

    def insert(self, cells: Row) -> Row:
        """The cells may give the row's times, and an id that no row has."""
        self._copy_for_fork()
        now = self.now()
        own = {"id": self.head.last_id + 1, "createdAt": now, "updatedAt": now}
        row: Row = dict.fromkeys(self._by_name) | own | cells
        self._replace([(None, row)])
        self.head.last_id = max(self.head.last_id, row["id"])
        return row

    def updated(self, row: Row, cells: Row) -> Row:
        return row | cells | {"updatedAt": self.now()}

    def update(self, matching: Filter, cells: Row) -> list[Row]:
        self._copy_for_fork()
        pairs = [(row, self.updated(row, cells)) for row in self.rows(matching)]
        self._replace(pairs)
        return [new for _, new in pairs]

    def delete(self, matching: Filter) -> list[Row]:
        self._copy_for_fork()
        rows = self.rows(matching)
        self._replace([(row, None) for row in rows])
        return rows

    def clear(self) -> None:
        """Ids are not used again."""
        self.stored.clear()
        self.head.count, self.head.size, self.head.is_private = 0, 0, self._in_fork
        self.touch()

    def add_column(self, column: Column) -> None:
        check_columns(columns := [*self.head.columns, column])
        self.head.columns = columns
        self._by_name = {column.name: column for column in (*columns, *SYSTEM_COLUMNS)}
        self.reload()

    def reload(self) -> None:
        """Takes all rows into memory, as they are at one moment. Saving stores them anew."""
        rows = self.rows()
        self.clear()
        for row in rows:
            self.insert(row)

    def touch(self) -> None:
        self._copy_for_fork()
        self.is_changed, self.head.updated_at = True, self.now()

    def save(self, *, is_deleted: bool) -> None:
        self.head.revision += 1
        # Deleting the record would start its versions again, and let a late write through.
        self.stored.save(None if is_deleted else self.head)

    def _copy_for_fork(self) -> None:
        if self._in_fork and not self.head.is_private:
            self.reload()

    def _replace(self, pairs: Sequence[tuple[Row | None, Row | None]]) -> None:
        count, size = self.head.count, self.head.size
        for old, new in pairs:
            count += (new is not None) - (old is not None)
            size += _size_of(new) - _size_of(old)
            if count > MAX_ROWS or size > MAX_BYTES:
                raise NodeError(
                    f"The data table {self.name!r} is full: a table holds at most {MAX_ROWS:,} rows"
                    f" and {MAX_BYTES / 1e6:g} MB",
                    description="Delete rows, or keep this data in a database.",
                )
        for old, new in pairs:
            self.stored.put(old, new)
        if pairs:
            self.head.count, self.head.size = count, size
            self.touch()


def _size_of(row: Row | None) -> int:
    if row is None:
        return 0
    return len(msgspec.json.encode({name: cell for name, cell in row.items() if cell is not None}))
