"""Finds runs, also by what is in their data."""

import re
import time
from collections.abc import Callable, Iterator

from msgspec import Struct, structs

from ..engine.errors import Refusal
from ..engine.events import Status
from ..nodes.sdk.threads import give_way
from ..runs.payloads import Payloads
from ..runs.relatives import retry_of
from ..store.interface import MissingPayload, Store
from ..store.rows import RunFilter, RunRow
from .causes import cause_of, failure_of
from .clues import Clue
from .contents import Contents
from .texts import Texts

RUNS_PER_PAGE = 500
RUNS_PER_WINDOW = 50_000
"""Under a time limit, one query looks at no more, since a query cannot be stopped part-way."""

Progress = Callable[[int, int], None]
"""Is often told how many runs, and bytes of their data, have been looked at."""


class Search(Struct, frozen=True):
    rows: RunFilter = RunFilter()
    error: str | None = None
    """Text that the error's message or description holds, in any case."""
    labels: dict[str, str] = {}
    """Execution Data."""
    containing: tuple[str, ...] = ()
    """Texts of which the run's data holds at least one, in any case."""
    whole_words: bool = False
    """Those texts do not count as parts of longer words."""
    workflow_part: str | None = None
    """Text that the workflow's id or name holds, in any case."""
    text: str | None = None
    """What a `Clue` takes."""
    cause: str | None = None
    """As `cause_of` names it."""
    is_retried: bool | None = None

    def by_default(self, statuses: tuple[Status, ...]) -> "Search":
        """Of the runs with those statuses, unless it names others."""
        rows = structs.replace(self.rows, statuses=self.rows.statuses or statuses)
        return structs.replace(self, rows=rows)


def find_runs(
    store: Store, search: Search, on_progress: Progress = lambda runs, size: None
) -> Iterator[RunRow]:
    """Newest first, and read page by page, so that a caller may stop at any time."""
    return iter(Scan(store, search, on_progress=on_progress))


class Scan:
    """Goes through the runs once, newest first. With a time limit it may stop between two."""

    def __init__(
        self,
        store: Store,
        search: Search,
        limit_ms: int | None = None,
        on_progress: Progress = lambda runs, size: None,
    ) -> None:
        # Every run would match. A shell variable that is not set must not erase all failed runs.
        for text, place in ((search.error, "errors"), (search.workflow_part, "workflows' names")):
            if text is not None and not text.strip():
                raise Refusal(f"the text to look for in the {place} is empty")
        self._store, self._search, self._on_progress = store, search, on_progress
        self._deadline = None if limit_ms is None else time.monotonic() + limit_ms / 1000
        self._seen = 0
        self.stopped_after: str | None = None
        """If time has run out, the last run that was looked at. Go on with it as `before`."""

        self._rows = search.rows
        self._contents = self._contents_with(search.containing, search.whole_words)
        self._clue = clue = None if search.text is None else Clue(store, search.text)
        self._clue_contents = self._contents_with((clue.text,) if clue and not clue.ids else ())
        if clue and clue.ids:
            self._rows = structs.replace(self._rows, ids=clue.ids)
        if search.workflow_part is not None:
            # SQLite knows the case of no letter outside ASCII, so this only narrows it down.
            pattern = re.sub(r"[^a-z0-9]+", "%", f" {search.workflow_part[:100].lower()} ")
            self._rows = structs.replace(self._rows, workflow_like=pattern)

    def __iter__(self) -> Iterator[RunRow]:
        for window in self._windows():
            for rows in self._store.pages_of_runs(structs.replace(window, limit=RUNS_PER_PAGE)):
                for row in rows:
                    if self._matches(row):
                        yield row
                    self._seen += 1
                    self._tell()
                    if self._stops_after(row.identity.id):
                        return
                give_way()

    def count(self) -> int:
        if self._search == Search(self._search.rows):
            return sum(map(self._store.count, self._windows()))
        return sum(1 for _ in self)

    def named(self) -> list[RunRow]:
        """The runs that match, and that the search's text names by their id or key."""
        if not (ids := self._clue and self._clue.named()):
            return []
        rows = self._store.runs(structs.replace(self._rows, ids=tuple(ids)))
        return sorted(filter(self._matches, rows), key=lambda row: ids.index(row.identity.id))

    def _windows(self) -> Iterator[RunFilter]:
        if self._deadline is None or self._rows.ids:
            yield self._rows
            return
        for window, edge in self._store.windows(self._rows, RUNS_PER_WINDOW):
            yield window
            if edge and self._stops_after(edge):
                return

    def _stops_after(self, run_id: str) -> bool:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            self.stopped_after = run_id
        return self.stopped_after is not None

    def _matches(self, row: RunRow) -> bool:
        try:
            return self._passes_filters(row)
        except MissingPayload:
            if self._store.has_data(row.identity.id):
                raise
            return False  # it has been pruned or erased meanwhile

    def _passes_filters(self, row: RunRow) -> bool:
        """The cheap questions come first."""
        search, store, identity = self._search, self._store, row.identity
        if (part := search.workflow_part) is not None:
            names = identity.workflow, identity.workflow_name
            if not any(part.strip().lower() in name.lower() for name in names):
                return False
        is_retried = search.is_retried
        if is_retried is not None and is_retried != bool(retry_of(store, identity.id)):
            return False
        if search.labels and not search.labels.items() <= _labels(store, row).items():
            return False
        if search.error is not None and not _has_error(store, row, search.error):
            return False
        if search.cause is not None and search.cause != cause_of(row, failure_of(store, row)):
            return False
        if self._contents and not self._contents.match(identity):
            return False
        if self._clue and self._clue_contents:
            fits = self._clue.fits(row, failure_of(store, row), _labels(store, row))
            return fits or self._clue_contents.match(identity)
        return True

    def _contents_with(self, texts: tuple[str, ...], whole_words: bool = False) -> Contents | None:
        if not texts:
            return None
        return Contents(self._store, Texts(texts, whole_words=whole_words), self._tell)

    def _tell(self) -> None:
        self._on_progress(self._seen, self._contents.bytes_searched if self._contents else 0)


def _labels(store: Store, row: RunRow) -> dict[str, str]:
    payloads, digest = Payloads(store, row.identity), row.summary.labels
    return payloads.read_json(digest) if digest and not payloads.is_erased else {}


def _has_error(store: Store, row: RunRow, text: str) -> bool:
    if (failure := failure_of(store, row)) is None:
        return False
    wanted = text.removeprefix(f"{row.summary.node}: ") or text  # as a run's heading has it
    return wanted.casefold() in f"{failure.message} {failure.description}".casefold()
