"""How much a file may ask of the machine."""

from collections.abc import Iterable, Iterator
from typing import AnyStr

from ...sdk.errors import NodeError

MAX_FILE_BYTES = 500_000_000
"""All that one archive expands to, and one HTML table or XML document that is written."""

MAX_PARSED_BYTES = 250_000_000
"""A file that is turned into items, and all that one workbook expands to."""

MAX_FILES = 10_000
"""In one archive, or matched by one pattern."""

MAX_CELLS = 20_000_000
"""In one sheet, empty ones included."""


def require_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        raise NodeError(f"{subject} is over the limit of {limit / 1e6:,g} MB")


def limited(subject: str, pieces: Iterable[AnyStr], limit: int) -> Iterator[AnyStr]:
    """The pieces, for as long as all of them together are within the limit."""
    size = 0
    for piece in pieces:
        require_size(subject, size := size + len(piece), limit)
        yield piece


def require_cells(subject: str, count: int) -> None:
    if count > MAX_CELLS:
        raise NodeError(f"{subject} has more than {MAX_CELLS:,} cells")


def require_file_count(subject: str, count: int) -> None:
    if count > MAX_FILES:
        raise NodeError(f"{subject} has more than {MAX_FILES:,} files")
