"""Hosted sub-nodes in the roles that native nodes know. `model.py` has the chat model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

from ....engine.workflow import Node
from ...ai.attached import SubNode
from ...ai.memory import Memory, Session, bare
from ...ai.messages import Message
from ...ai.retrieval.documents import Document, Match, Vector, batches
from ...ai.retrieval.roles import (
    DocumentSource,
    Embedder,
    Load,
    Reranker,
    Retriever,
    Searchable,
    Splitter,
)
from ...sdk.context import Context
from .uses import WRITES, Use

TEXTS_PER_CALL = 200
"""So that no record is large, and a crash loses few vectors. It is a store's usual batch."""


class Adapter(SubNode):
    def __init__(self, node: Node, kind: str, credential_types: list[str]) -> None:
        self.node = node
        self._kind = kind
        self._credential_types = credential_types

    def _use(self, context: Context, index: int) -> Use:
        return Use(context, index, self._kind, self._credential_types)


class HostedSource(Adapter, DocumentSource):
    async def loading(self, context: Context) -> Load:
        return lambda index: self._use(context, index).call("load", list[Document])


class HostedSplitter(Adapter, Splitter):
    async def split(
        self, context: Context, index: int, documents: Sequence[Document]
    ) -> list[Document]:
        given = {"documents": documents}
        return await self._use(context, index).call("split", list[Document], given)


class HostedEmbedder(Adapter, Embedder):
    async def embed(self, context: Context, index: int, texts: Sequence[str]) -> list[Vector]:
        use = self._use(context, index)
        return [
            vector
            for batch in batches(texts, TEXTS_PER_CALL)
            for vector in await use.call("embed", list[Vector], {"texts": batch})
        ]

    async def embed_query(self, context: Context, index: int, text: str) -> Vector:
        return await self._use(context, index).call("embedQuery", Vector, {"text": text})


class HostedStore(Adapter, Searchable):
    async def search(self, context: Context, index: int, text: str, count: int) -> list[Match]:
        given = {"text": text, "count": count}
        return await self._use(context, index).call("search", list[Match], given)


class HostedReranker(Adapter, Reranker):
    async def rerank(
        self, context: Context, index: int, text: str, documents: Sequence[Document]
    ) -> list[Match]:
        given = {"text": text, "documents": documents}
        return await self._use(context, index).call("rerank", list[Match], given)


class HostedRetriever(Adapter, Retriever):
    async def retrieve(self, context: Context, index: int, question: str) -> list[Document]:
        return await self._use(context, index).call("retrieve", list[Document], {"text": question})


class HostedMemory(Adapter, Memory):
    async def session(self, context: Context, index: int) -> Session:
        return _HostedSession(self._use(context, index))


@dataclass(frozen=True)
class _HostedSession:
    use: Use

    async def recall(self, *, whole: bool = False) -> list[Message]:
        messages = await self.use.call("recall", list[Message], {"isWhole": whole})
        # LangChain's window counts messages, and may cut a tool's result from its call.
        return messages if whole else [*dropwhile(lambda each: each.role == "tool", messages)]

    async def remember(self, exchange: Sequence[Message]) -> None:
        await self.use.call("remember", bool, {"messages": bare(exchange)}, WRITES)

    async def forget(self) -> None:
        await self.use.call("forget", bool, None, WRITES)
