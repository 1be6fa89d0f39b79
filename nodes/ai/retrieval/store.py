"""What every vector store does: insert, search, and search for a model."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Struct, structs

from ....engine.workflow import Node
from ...builtin.configured import Configured
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Except, F, Fields, Parameters, When
from ...sdk.values import JsonObject, stringify
from ..attached import the_attached
from ..extra import require_extra
from ..messages import ToolCall
from ..schemas import object_schema
from ..tools.from_ai import arguments_schema
from ..tools.tool import SingleTool, response
from .documents import Document, Match, Vector, batches
from .roles import DocumentSource, Embedder, Reranker, Searchable

QUERY = {"input": {"type": "string", "description": "What to search for"}}


class Part(Struct, frozen=True):
    """Documents to insert, where the parameters of that item say."""

    item: int
    documents: Sequence[Document]
    vectors: Sequence[Vector]


class Mode(Fields, frozen=True):
    mode: Literal["insert", "load", "retrieve", "retrieve-as-tool"] = "retrieve"
    use_reranker: bool = False


class Settings(Mode, frozen=True):
    embedding_batch_size: Annotated[int, When(mode="insert")] = 200
    prompt: Annotated[str, When(mode="load")] = ""
    top_k: Annotated[int, When(mode=Except("insert"))] = 4
    include_document_metadata: Annotated[bool, When(mode=Except("insert"))] = True

    def shown(self, document: Document) -> JsonObject:
        whole = msgspec.to_builtins(document)
        return whole if self.include_document_metadata else {"pageContent": document.page_content}


class VectorStore(SingleTool, Configured[F], Searchable):
    """Its `shape` is that of the parameters that say where the documents are kept."""

    versions = (1, 1.1, 1.2, 1.3)
    packages: ClassVar[tuple[str, ...]]

    def __init__(self, node: Node) -> None:
        name = node.parameters.get("toolName") if node.version < 1.3 else None
        super().__init__(node, node.parameters.get("toolDescription"), name)
        chosen = Parameters(Mode, node.parameters).fixed()
        require_extra(*self.packages)
        self._uses_reranker = chosen.use_reranker
        self._mode = chosen.mode
        self.reads_state = ("vector stores",)
        self.changes_state = self.reads_state if chosen.mode == "insert" else ()
        self._settings = Parameters(Settings, node.parameters)
        asked = arguments_schema(node.parameters)
        required = sorted({*asked.get("required", ()), *QUERY})
        self._schema = object_schema(asked["properties"] | QUERY, required)

    @abstractmethod
    async def insert(self, context: Context, parts: Sequence[Part]) -> None:
        """Entered again after a crash, it adds nothing twice."""

    @abstractmethod
    async def nearest(self, context: Context, index: int, query: Vector, count: int) -> list[Match]:
        """The nearest first."""

    async def search(self, context: Context, index: int, text: str, count: int) -> list[Match]:
        if not text.strip():
            raise NodeError("There is no text to search for")
        if count < 0:
            raise NodeError(f"The limit must be at least 0, not {count}")
        model = the_attached(context, "ai_embedding", Embedder)
        query = await model.behaviour.embed_query(model.context, index, text)
        found = await self.nearest(context, index, query, count)
        if not (found and self._uses_reranker):
            return found
        reranker, documents = (
            the_attached(context, "ai_reranker", Reranker),
            [m.document for m in found],
        )
        return await reranker.behaviour.rerank(reranker.context, index, text, documents)

    async def run(self, context: Context) -> Outputs:
        match self._mode:
            case "insert":
                return [await self._insert(context)]
            case "load":
                return [await self._load(context)]
            case _:
                return await super().run(context)

    async def _insert(self, context: Context) -> list[Item]:
        """From version 1.1 on, the first item's parameters hold for all."""
        loader = the_attached(context, "ai_document", DocumentSource)
        load = await loader.behaviour.loading(loader.context)
        loaded: dict[int, list[Document]] = {}

        async def handle(index: int, *_: object) -> list[Item]:
            documents = await load(index)
            loaded.setdefault(index if self.node.version == 1 else 0, []).extend(documents)
            return [
                Item({"metadata": each.metadata, "pageContent": each.page_content}, index)
                for each in documents
            ]

        items = await each_item(context, NO_PARAMETERS, handle)
        size = (await self._settings.for_item(context)).embedding_batch_size
        parts = [
            Part(index, batch, await _embed(context, index, [each.page_content for each in batch]))
            for index, documents in loaded.items()
            for batch in batches(documents, size)
        ]
        await self.insert(context, parts)
        return items

    async def _load(self, context: Context) -> list[Item]:
        async def handle(index: int, _: Item, given: Settings) -> list[Item]:
            found = await self.search(context, index, given.prompt, given.top_k)
            shown = ((given.shown(structs.replace(m.document, id=None)), m.score) for m in found)
            return [Item({"document": each, "score": score}, index) for each, score in shown]

        return await each_item(context, self._settings, handle)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        given = await self._settings.for_item(context)
        found = await self.search(context, 0, call.arguments["input"], given.top_k)
        texts = (stringify(given.shown(each.document)) for each in found)
        return response([{"type": "text", "text": text} for text in texts])


async def _embed(context: Context, index: int, texts: Sequence[str]) -> list[Vector]:
    model = the_attached(context, "ai_embedding", Embedder)
    return await model.behaviour.embed(model.context, index, texts)
