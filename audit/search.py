"""Finds runs, also by what is in their data."""

from collections.abc import Callable, Iterator

from msgspec import Struct, structs

from ..engine.errors import Refusal
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..store.interface import Store
from ..store.rows import RunFilter, RunRow
from .contents import Contents
from .execution import run_error
from .texts import Texts

RUNS_PER_PAGE = 500


class Search(Struct, frozen=True):
    rows: RunFilter = RunFilter()
    error: str | None = None
    """Text that the error's message or description holds, in any case."""
    labels: dict[str, str] = {}
    """Execution Data."""
    is_held: bool = False
    containing: tuple[str, ...] = ()
    """Texts of which the run's data holds at least one, in any case."""
    whole_words: bool = False
    """Those texts do not count as parts of longer words."""


def find_runs(
    store: Store, search: Search, on_progress: Callable[[int, int], None] = lambda runs, size: None
) -> Iterator[RunRow]:
    """Newest first, and read page by page, so that a caller may stop at any time.

    `on_progress` is often told how many runs, and bytes of their data, have been looked at.
    """
    # Every error would match. A shell variable that is not set must not erase all failed runs.
    if search.error is not None and not search.error.strip():
        raise Refusal("the text to look for in the errors is empty")
    seen = 0
    contents: Contents | None = None

    def tell() -> None:
        on_progress(seen, contents.bytes_searched if contents else 0)

    if search.containing:
        texts = Texts(search.containing, whole_words=search.whole_words)
        contents = Contents(store, texts, tell)
    page = structs.replace(search.rows, limit=RUNS_PER_PAGE)
    while rows := store.runs(page):
        for row in rows:
            if _matches(store, row, search) and (not contents or contents.match(row.identity)):
                yield row
            seen += 1
            tell()
        page = structs.replace(page, before=rows[-1].identity.id)


def _matches(store: Store, row: RunRow, search: Search) -> bool:
    if search.is_held and row.summary.held is None:
        return False
    if not search.labels and search.error is None:
        return True
    payloads, summary = Payloads(store, row.identity), row.summary
    if payloads.is_erased:
        return False
    labels: dict[str, str] = payloads.read_json(summary.labels) if summary.labels else {}
    if not search.labels.items() <= labels.items():
        return False
    if search.error is None:
        return True
    if summary.status not in ("error", "canceled"):
        return False
    # Only an end that no node's error caused, such as a time limit, needs the log to be read.
    error = payloads.read_json(summary.error) if summary.error else None
    error = error or run_error(StoredRun(store, row.identity).replay()) or {}
    text = f"{error.get('message', '')} {error.get('description', '')}"
    return search.error.casefold() in text.casefold()
