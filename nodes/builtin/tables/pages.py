"""A table's rows are stored in pages.

A stored page never changes, and no name is used twice. So a write stores only the pages that it
touches, and a process that has read a page once can keep it without asking again.
"""

import secrets
from collections import OrderedDict
from collections.abc import Iterator, Set

import msgspec
from msgspec import Struct

from .columns import Cell, Row

PAGE_ROWS = 256
PAGE_BYTES = 64_000
"""Only a page of one row is larger."""
CACHED_BYTES = 64_000_000
"""More than one table can hold, or each search of a full one would read it all again."""


class PageRef(Struct, frozen=True, array_like=True, gc=False):
    name: str
    count: int
    size: int


class PageGone(Exception):
    """Someone has replaced the page since the head that names it was read."""

    def __init__(self, name: str) -> None:
        self.name = name


def size_of(row: Row) -> int:
    return len(msgspec.json.encode(row))


def fits_a_page(count: int, size: int) -> bool:
    return count <= PAGE_ROWS and size <= PAGE_BYTES


class Page:
    """Rows in the order of their ids, without their empty cells. A row is never changed."""

    def __init__(self, rows: list[Row], size: int, name: str = "") -> None:
        self.rows = rows
        self.size = size
        self.name = name or secrets.token_hex(10)
        self._cells: dict[str, set[Cell]] = {}

    @property
    def count(self) -> int:
        return len(self.rows)

    def cells(self, column: str) -> Set[Cell]:
        """At least those that the column holds here, so that a search can pass the page by."""
        if column not in self._cells:
            self._cells[column] = {row.get(column) for row in self.rows}
        return self._cells[column]

    def put(self, position: int, row: Row, growth: int) -> None:
        """In place of another row, or after the last. Only for a page that is not stored yet."""
        self.rows[position : position + 1] = [row]
        self.size += growth
        for column, cells in self._cells.items():
            cells.add(row.get(column))

    def parts(self) -> Iterator["Page"]:
        """Itself, unless it has become empty or too large."""
        if self.rows and fits_a_page(self.count, self.size):
            yield self
            return
        part = None
        for row in self.rows:
            size = size_of(row)
            if part and not fits_a_page(part.count + 1, part.size + size):
                yield part
                part = None
            part = part or Page([], 0)
            part.put(part.count, row, size)
        if part:
            yield part


class PageCache:
    """The pages that this process has used last."""

    def __init__(self) -> None:
        self._pages: OrderedDict[str, Page] = OrderedDict()
        self._size = 0

    def get(self, name: str) -> Page | None:
        if page := self._pages.get(name):
            self._pages.move_to_end(name)
        return page

    def add(self, page: Page) -> None:
        self._pages[page.name] = page
        self._size += page.size
        while self._size > CACHED_BYTES:
            self.drop(next(iter(self._pages)))

    def drop(self, name: str) -> None:
        if page := self._pages.pop(name, None):
            self._size -= page.size

    async def close(self) -> None:
        self._pages.clear()
