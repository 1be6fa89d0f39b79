"""One table as one attempt sees it. A change that is refused leaves it as it was."""

from collections.abc import Callable, Iterator

from msgspec import Struct, structs

from ...sdk.errors import NodeError
from .columns import SYSTEM_COLUMNS, Column, Row, check_columns
from .filters import Filter
from .pages import Page, PageRef, fits_a_page, size_of

MAX_ROWS = 100_000
MAX_BYTES = 50_000_000
"""Of a table's rows as JSON."""


class Head(Struct, frozen=True, omit_defaults=True):
    """Every change to a table changes its head, so of two made at once, one is refused."""

    columns: list[Column]
    created_at: str
    updated_at: str
    revision: int = 0
    last_id: int = 0
    pages: list[PageRef] = []
    is_private: bool = False
    """Its pages are a fork's own."""


class Table:
    def __init__(
        self,
        id: str,
        name: str,
        head: Head,
        read: Callable[[PageRef], Page],
        now: Callable[[], str],
    ) -> None:
        self.id = id
        self.name = name
        self.head = head
        """As it was read."""
        self.updated_at = head.updated_at
        self.last_id = head.last_id
        self.count = sum(page.count for page in head.pages)
        self.size = sum(page.size for page in head.pages)
        self.is_changed = False
        self._set_columns(head.columns)
        self._pages: list[PageRef | Page] = list(head.pages)
        """Those that are stored, and those that have been changed."""
        self._read = read
        self.now = now

    def column(self, name: str) -> Column:
        if name not in self._by_name:
            raise NodeError(
                f"The data table {self.name!r} has no column {name!r}",
                description=f"Its columns are {', '.join(self._by_name)}.",
            )
        return self._by_name[name]

    def whole(self, row: Row) -> Row:
        """A copy with every column, in order."""
        return {name: row.get(name) for name in self._by_name}

    def rows(self, matching: Filter) -> Iterator[Row]:
        return (row for _, _, row in self._find(matching))

    def insert(self, cells: Row) -> Row:
        """The cells may give the row's times, and an id above `last_id`."""
        now = self.now()
        row = _filled({"id": self.last_id + 1, "createdAt": now, "updatedAt": now} | cells)
        size = size_of(row)
        self._grow(1, size)
        last = self._pages[-1] if self._pages else None
        if not (last and fits_a_page(last.count + 1, last.size + size)):
            self._pages.append(Page([], 0))
        page = self._changing(-1)
        page.put(page.count, row, size)
        self.last_id = row["id"]
        return row

    def updated(self, row: Row, cells: Row) -> Row:
        return _filled(row | cells | {"updatedAt": self.now()})

    def update(self, matching: Filter, cells: Row) -> list[Row]:
        if not (found := list(self._find(matching))):
            return []
        rows: list[Row] = []
        growths: list[int] = []
        total = 0
        for _, _, old in found:
            rows.append(self.updated(old, cells))
            growths.append(size_of(rows[-1]) - size_of(old))
            total += growths[-1]
            self._check_room(0, total)
        self._grow(0, total)
        for (number, position, _), row, growth in zip(found, rows, growths, strict=True):
            self._changing(number).put(position, row, growth)
        return rows

    def delete(self, matching: Filter) -> list[Row]:
        found = list(self._find(matching))
        for number, position, row in reversed(found):
            page, size = self._changing(number), size_of(row)
            del page.rows[position]
            page.size -= size
            self._grow(-1, -size)
        return [row for _, _, row in found]

    def clear(self) -> None:
        """Ids are not used again."""
        self._pages = []
        self._grow(-self.count, -self.size)

    def add_column(self, column: Column) -> None:
        check_columns(columns := [*self.columns, column])
        self._set_columns(columns)
        self.touch()

    def touch(self) -> None:
        self.is_changed, self.updated_at = True, self.now()

    def packed(self, is_private: bool) -> tuple[Head, list[Page]]:
        """The next head, and those of its pages that are new."""
        if is_private and not self.head.is_private:
            # The others delete the pages that they replace, so a fork cannot go on using theirs.
            for number in range(len(self._pages)):
                self._changing(number)
        pages: list[PageRef | Page] = []
        for page in self._pages:
            for part in page.parts() if isinstance(page, Page) else [page]:
                if pages and _may_join(pages[-1], part):
                    first, second = self._page(pages[-1]), self._page(part)
                    pages[-1] = Page(first.rows + second.rows, first.size + second.size)
                else:
                    pages.append(part)
        head = structs.replace(
            self.head,
            columns=self.columns,
            updated_at=self.updated_at,
            revision=self.head.revision + 1,
            last_id=self.last_id,
            pages=[PageRef(page.name, page.count, page.size) for page in pages],
            is_private=is_private,
        )
        return head, [page for page in pages if isinstance(page, Page)]

    def _set_columns(self, columns: list[Column]) -> None:
        self.columns = columns
        self._by_name = {column.name: column for column in (*columns, *SYSTEM_COLUMNS)}

    def _find(self, matching: Filter) -> Iterator[tuple[int, int, Row]]:
        holds = matching.holds
        for number, page in enumerate(map(self._page, self._pages)):
            if matching.may_hold_in(page):
                yield from ((number, at, row) for at, row in enumerate(page.rows) if holds(row))

    def _page(self, page: PageRef | Page) -> Page:
        return page if isinstance(page, Page) else self._read(page)

    def _changing(self, number: int) -> Page:
        if not isinstance(page := self._pages[number], Page):
            page = self._pages[number] = Page(list(self._read(page).rows), page.size)
        return page

    def _grow(self, count: int, size: int) -> None:
        self._check_room(count, size)
        self.count += count
        self.size += size
        self.touch()

    def _check_room(self, count: int, size: int) -> None:
        if self.count + count > MAX_ROWS or self.size + size > MAX_BYTES:
            raise NodeError(
                f"The data table {self.name!r} is full: a table holds at most {MAX_ROWS:,} rows"
                f" and {MAX_BYTES / 1e6:g} MB",
                description="Delete rows, or keep this data in a database.",
            )


def _filled(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if cell is not None}


def _may_join(first: PageRef | Page, second: PageRef | Page) -> bool:
    """Or deletions would leave ever more pages that are nearly empty."""
    is_changed = isinstance(first, Page) or isinstance(second, Page)
    return is_changed and fits_a_page(first.count + second.count, first.size + second.size)
