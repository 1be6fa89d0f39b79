"""What one retrieval node may ask of another, whether that is native or hosted.

Each method is given the sub-node's own context, and the index of the root's item.
"""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence

from ...sdk.context import Context
from ...sdk.node_type import NodeType
from ..attached import SubNode
from .documents import Document, Match, Vector

Load = Callable[[int], Awaitable[list[Document]]]
"""Gives the chunks of the root's item that has this index."""


class DocumentSource(SubNode):
    @abstractmethod
    async def loading(self, context: Context) -> Load: ...


class Splitter(SubNode):
    @abstractmethod
    async def split(
        self, context: Context, index: int, documents: Sequence[Document]
    ) -> list[Document]: ...


class Embedder(SubNode):
    @abstractmethod
    async def embed(self, context: Context, index: int, texts: Sequence[str]) -> list[Vector]: ...

    async def embed_query(self, context: Context, index: int, text: str) -> Vector:
        """Some models make another vector of a question than of a document."""
        (vector,) = await self.embed(context, index, [text])
        return vector


class Searchable(NodeType):
    @abstractmethod
    async def search(self, context: Context, index: int, text: str, count: int) -> list[Match]:
        """The nearest first."""


class Reranker(SubNode):
    @abstractmethod
    async def rerank(
        self, context: Context, index: int, text: str, documents: Sequence[Document]
    ) -> list[Match]:
        """Those that best answer the text, the best first."""


class Retriever(SubNode):
    @abstractmethod
    async def retrieve(self, context: Context, index: int, question: str) -> list[Document]: ...
