"""All tables, kept in the state that runs share: their names, and a head and rows for each."""

import secrets
import string
from collections.abc import Callable, Sequence
from functools import cached_property

import msgspec

from ....engine.data import Millis
from ...sdk.errors import NodeError
from ...sdk.host import Shared
from .columns import Column, check_columns, date_cell
from .locator import Locator
from .table import Head, Table

MAX_TABLES = 1000
MAX_NAME_LENGTH = 128

_NAMES = "tables/names"
_HEAD = "tables/head/"


class Tables:
    """One piece of work on tables, which changes nothing until `save`."""

    def __init__(self, shared: Shared, now: Callable[[], Millis]) -> None:
        self._shared = shared
        self._now = lambda: date_cell(now())
        self._open: dict[str, Table | None] = {}

    @cached_property
    def _names(self) -> dict[str, str]:
        """By id."""
        return self._shared.get(_NAMES) or {}

    def all(self) -> list[Table]:
        return [table for id in self._names if (table := self._with_id(id))]

    def id_of(self, locator: Locator) -> str | None:
        """An id is from the n8n that saved the workflow, so the name beside it counts too.

        A name may be in another case, if only one table is named so.
        """
        if locator.id in self._names:
            return locator.id
        found = [id for id, name in self._names.items() if name == locator.name] or [
            id for id, name in self._names.items() if name.lower() == locator.name.lower()
        ]
        return found[0] if len(found) == 1 else None

    def find(self, locator: Locator) -> Table | None:
        id = self.id_of(locator)
        return None if id is None else self._with_id(id)

    def _with_id(self, id: str) -> Table | None:
        if id not in self._open:
            head = self._shared.get(_HEAD + id)
            self._open[id] = head and self._table(id, msgspec.convert(head, Head))
        return self._open[id]

    def get(self, locator: Locator) -> Table:
        if table := self.find(locator):
            return table
        if not (locator.id or locator.name):
            raise NodeError("No data table is chosen")
        raise NodeError(
            f"There is no data table {locator}",
            description="Add it with `stepfold tables create` or `stepfold tables import`.",
        )

    def create(self, name: str, columns: Sequence[Column], id: str | None = None) -> Table:
        if id is None:
            id = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(16))
        if not (id.isprintable() and 0 < len(id) <= MAX_NAME_LENGTH):
            raise NodeError(f"A data table needs an id of 1 to {MAX_NAME_LENGTH} plain characters")
        if id in self._names:
            raise NodeError(f"The data table {self._names[id]!r} has the id {id} already")
        if len(self._names) >= MAX_TABLES:
            raise NodeError(f"There can be at most {MAX_TABLES:,} data tables")
        check_columns(columns)
        self._name(id, name)
        now = self._now()
        table = self._open[id] = self._table(id, Head(list(columns), now, now))
        table.is_changed = True
        return table

    def rename(self, table: Table, name: str) -> None:
        self._name(table.id, name)
        table.name = name
        table.touch()

    def delete(self, table: Table) -> None:
        table.clear()
        del self._names[table.id]

    def save(self) -> None:
        changed = [table for table in self._open.values() if table and table.is_changed]
        for table in changed:
            table.save(is_deleted=table.id not in self._names)
        if changed:
            self._shared.set(_NAMES, self._names)

    def outdated(self) -> list[Table]:
        """Those that someone else has changed since this work first read them."""
        tables = filter(None, self._open.values())
        return [
            t for t in tables if self._shared.peek(_HEAD + t.id) != self._shared.get(_HEAD + t.id)
        ]

    def _name(self, id: str, name: str) -> None:
        if not name.strip() or len(name) > MAX_NAME_LENGTH:
            raise NodeError(f"A data table needs a name of 1 to {MAX_NAME_LENGTH} characters")
        if name in self._names.values():
            raise NodeError(f"There is a data table named {name!r} already")
        self._names[id] = name

    def _table(self, id: str, head: Head) -> Table:
        rows = self._shared.rows(_HEAD + id)
        return Table(id, self._names[id], head, rows, self._now, self._shared.is_private)
