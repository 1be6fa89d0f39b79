"""A simple vector store, kept in the state that runs share.

It is a head that names the last of a chain of blocks. A block never changes, and no name is used
twice. So an insert writes only its own blocks and the head, in the commit that records its step,
and any process can tell from the head which blocks it has not seen.

The one exception is that erasing a run empties its blocks, which stay in the chain. A process
learns of that when a search leads it to such a block.
"""

import secrets
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.host import Shared
from .documents import Document, Match, Vector, batches, dimensions_of
from .index import Block, Index

T = TypeVar("T")

BLOCK_SIZE = 64
HEAD, BLOCK, DOCUMENTS = "vectors/head/", "vectors/block/", "vectors/documents/"


class Head(Struct, frozen=True):
    last: str = ""
    count: int = 0
    dimensions: int = 0


class _BlockGone(Exception):
    """The collection has been cleared since its head was read."""


def author_of(block: str) -> str:
    """The run that inserted it. Format 1 did not say."""
    return block.rpartition(".")[0]


def emptied(stored: Any) -> list[Any]:
    previous, start, _ = stored
    return [previous, start, []]


class Collection:
    def __init__(self, shared: Shared, name: str) -> None:
        self._shared = shared
        self._name = name
        self._head = HEAD + name

    def add(self, run: str, documents: Sequence[Document], vectors: Sequence[Vector]) -> None:
        head = msgspec.convert(self._shared.get(self._head) or {}, Head)
        blocks = zip(batches(documents, BLOCK_SIZE), batches(vectors, BLOCK_SIZE), strict=True)
        for texts, part in blocks:
            name = f"{run}.{secrets.token_hex(8)}"
            self._check_fit(head, part[0])
            self._shared.set(BLOCK + name, Block(head.last, head.count, part))
            self._shared.set(DOCUMENTS + name, texts)
            head = Head(name, head.count + len(part), dimensions_of(part[0]))
        self._shared.set(self._head, head)

    def clear(self) -> None:
        """Comes before any `add` of the attempt. A fork deletes only blocks of its own."""
        for name in self.blocks():
            self._shared.delete(BLOCK + name)
            self._shared.delete(DOCUMENTS + name)
        self._shared.set(self._head, Head())

    def blocks(self) -> Iterator[str]:
        """Their names, from the last to the first."""
        name = msgspec.convert(self._shared.get(self._head) or {}, Head).last
        while name and (block := self._shared.peek(BLOCK + name)):
            yield name
            name = block[0]

    def nearest(self, index: Index, query: Vector, count: int) -> list[Match]:
        tried = None
        while (head := msgspec.convert(self._shared.peek(self._head) or {}, Head)) != tried:
            self._check_fit(head, query)
            try:
                return self._nearest(index, head, query, count)
            except _BlockGone:
                tried = head
        raise NodeError(f"The vector store {self._name!r} has been cleared since this fork used it")

    def _nearest(self, index: Index, head: Head, query: Vector, count: int) -> list[Match]:
        @cache
        def documents(name: str) -> list[Document]:
            return self._read(DOCUMENTS + name, list[Document])

        def block(name: str) -> Block:
            return self._read(BLOCK + name, Block)

        found = index.nearest(head.last, block, query, count)
        while erased := {each.block for each in found if not documents(each.block)}:
            index.drop(erased)
            found = index.nearest(head.last, block, query, count)
        return [Match(documents(each.block)[each.position], each.similarity) for each in found]

    def _read(self, name: str, kind: type[T]) -> T:
        if (stored := self._shared.peek(name)) is None:
            raise _BlockGone
        return msgspec.convert(stored, kind)

    def _check_fit(self, head: Head, vector: Vector) -> None:
        if head.count and head.dimensions != (given := dimensions_of(vector)):
            raise NodeError(
                f"The vector store {self._name!r} holds vectors of {head.dimensions} dimensions,"
                f" and the model gave {given}",
                description="Use the model that filled the store, or clear it and fill it again.",
            )
