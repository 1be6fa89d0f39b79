"""Cuts text into chunks, where n8n cuts it. Sizes are in UTF-16 units, as JavaScript counts."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.threads import in_thread
from ...sdk.values import WHITESPACE
from .documents import Document

PROSE = ("\n\n", "\n", " ", "")
"""Paragraphs, lines, words and characters."""


class Piece(NamedTuple):
    start: int
    text: str

    @property
    def size(self) -> int:
        return len(self.text) if self.text.isascii() else len(self.text.encode("utf-16-le")) // 2


class Chunker(Struct, frozen=True):
    size: int
    overlap: int
    separators: Sequence[str] = PROSE
    """A piece that is too long is cut again, at the next of these that it holds."""
    keeps_separators: bool = False
    """Each stays with the text that follows it."""
    cuts_once: bool = False
    """At the first separator only, however long a piece is."""

    def __post_init__(self) -> None:
        if not 0 <= self.overlap < self.size:
            raise NodeError(
                f"The chunk overlap ({self.overlap}) must be at least 0,"
                f" and less than the chunk size ({self.size})"
            )

    async def split_all(self, documents: Sequence[Document]) -> list[Document]:
        return await in_thread(list, (chunk for each in documents for chunk in self.split(each)))

    def split(self, document: Document) -> Iterator[Document]:
        """Each chunk's metadata says which lines it is from."""
        text, metadata = document.page_content, document.metadata
        line_ends = [found.start() for found in re.finditer("\n", text)]
        for chunk in self._chunks(Piece(0, text), self.separators):
            first = bisect_left(line_ends, chunk.start) + 1
            lines = {"lines": {"from": first, "to": first + chunk.text.count("\n")}}
            yield Document(chunk.text, metadata | {"loc": metadata.get("loc", {}) | lines})

    def _chunks(self, whole: Piece, separators: Sequence[str]) -> Iterator[Piece]:
        at = next((at for at, each in enumerate(separators) if each in whole.text), 0)
        separator, finer = separators[at], separators[at + 1 :]
        pieces = self._cut(whole, separator)
        for fits, run in groupby(pieces, lambda piece: self.cuts_once or piece.size < self.size):
            if fits:
                yield from self._merged(run, "" if self.keeps_separators else separator)
            elif finer:
                yield from (chunk for piece in run for chunk in self._chunks(piece, finer))
            else:
                yield from run

    def _cut(self, whole: Piece, separator: str) -> Iterator[Piece]:
        text = whole.text
        if not separator:
            return (Piece(at, each) for at, each in enumerate(text, whole.start))
        pattern = f"(?={re.escape(separator)})" if self.keeps_separators else re.escape(separator)
        gaps = [(0, 0), *(found.span() for found in re.finditer(pattern, text)), (len(text), 0)]
        spans = ((start, end) for (_, start), (end, _) in pairwise(gaps) if start < end)
        return (Piece(whole.start + start, text[start:end]) for start, end in spans)

    def _merged(self, pieces: Iterable[Piece], glue: str) -> Iterator[Piece]:
        """Fills each chunk, and begins the next with as much of its end as may overlap."""
        window, filled = deque[Piece](), 0

        def overflows(piece: Piece) -> bool:
            return filled + piece.size + len(window) * len(glue) > self.size

        for piece in pieces:
            if window and overflows(piece):
                yield from _joined(window, glue)
                while window and (filled > self.overlap or overflows(piece)):
                    filled -= window.popleft().size
            window.append(piece)
            filled += piece.size
        yield from _joined(window, glue)


def _joined(pieces: Sequence[Piece], glue: str) -> Iterator[Piece]:
    """Nothing, if they are blank."""
    if text := glue.join(piece.text for piece in pieces).strip(WHITESPACE):
        first = next((piece for piece in pieces if piece.text.strip(WHITESPACE)), pieces[0])
        yield Piece(first.start + len(first.text) - len(first.text.lstrip(WHITESPACE)), text)
