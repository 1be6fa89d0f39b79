"""All tables, kept in the state that runs share: their names, a head for each, and its pages."""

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
from .pages import Page, PageCache, PageGone, PageRef
from .table import Head, Table

MAX_TABLES = 1000
MAX_NAME_LENGTH = 128

_NAMES = "tables/names"
_HEAD = "tables/head/"
_PAGE = "tables/page/"


class Tables:
    """One piece of work on tables, which changes nothing until `save`.

    It sees each table as it was when its head was read. If that can no longer be read, any method
    may raise `PageGone`: call `start_over`, and do the work again.
    """

    def __init__(self, shared: Shared, cache: PageCache, now: Callable[[], Millis]) -> None:
        self._shared = shared
        self._cache = cache
        self._now = lambda: date_cell(now())
        self._open: dict[str, Table | None] = {}
        self._pages: dict[str, Page] = {}
        """Those that this work has read, whatever the cache does meanwhile."""
        self._missed: set[str] = set()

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
        packed = [table.packed(self._shared.is_private) for table in changed]
        for table, (head, new_pages) in zip(changed, packed, strict=True):
            for page in new_pages:
                self._shared.set(_PAGE + page.name, page.rows)
            for replaced in set(table.head.pages) - set(head.pages):
                self._shared.delete(_PAGE + replaced.name)
                self._cache.drop(replaced.name)
            for page in new_pages:
                self._cache.add(page)
            # Deleting the record would start its versions again, and let a late write through.
            self._shared.set(_HEAD + table.id, head if table.id in self._names else None)
        if changed:
            self._shared.set(_NAMES, self._names)

    def start_over(self, gone: PageGone) -> None:
        if gone.name in self._missed:
            raise NodeError(f"A data table is damaged: its page {gone.name} is missing")
        self._missed.add(gone.name)
        for name in (_NAMES, *(_HEAD + id for id in self._open)):
            self._shared.forget(name)
        self._open.clear()
        del self._names

    def _name(self, id: str, name: str) -> None:
        if not name.strip() or len(name) > MAX_NAME_LENGTH:
            raise NodeError(f"A data table needs a name of 1 to {MAX_NAME_LENGTH} characters")
        if name in self._names.values():
            raise NodeError(f"There is a data table named {name!r} already")
        self._names[id] = name

    def _table(self, id: str, head: Head) -> Table:
        return Table(id, self._names[id], head, self._read, self._now)

    def _read(self, wanted: PageRef) -> Page:
        name = wanted.name
        if name not in self._pages:
            if (page := self._cache.get(name)) is None:
                if (rows := self._shared.peek(_PAGE + name)) is None:
                    raise PageGone(name)
                self._cache.add(page := Page(rows, wanted.size, name))
            self._pages[name] = page
        return self._pages[name]
