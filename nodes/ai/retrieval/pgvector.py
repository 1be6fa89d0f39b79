"""Postgres PGVector Store."""

from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, TypeVar

from msgspec import Struct

from ....engine.data import Digest
from ....engine.workflow import Node
from ...http.credential import Credential
from ...sdk.call_policy import CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Inside, Options, Parameters
from ...sdk.values import JsonObject, is_array, is_object
from ..added_rows import CREDENTIAL
from ..extra import load, require_extra
from .documents import Document, Match, Metadata, Vector, dimensions_of, vectors_in
from .store import Part, VectorStore
from .tables import Collection, Columns, Distance, Table

if TYPE_CHECKING:
    from .postgres import Session


class TableOptions(Options, frozen=True):
    collection: Annotated[Collection, Inside("values")] = Collection()
    column_names: Annotated[Columns, Inside("values")] = Columns()
    distance_strategy: Distance = "cosine"
    metadata: Metadata = Metadata()


class Place(Fields, frozen=True):
    table_name: str = "n8n_vectors"
    options: TableOptions = TableOptions()

    @property
    def table(self) -> Table:
        return Table(self.table_name, self.options.column_names, self.options.collection)


class Statement(Struct, frozen=True):
    """What is recorded of a call to the server."""

    table: Table


class Reserve(Statement, frozen=True):
    count: int


class Insert(Statement, frozen=True):
    ids: Sequence[str]
    documents: Sequence[Document]
    vectors: Digest
    dimensions: int


class Search(Statement, frozen=True):
    query: Digest
    count: int
    distance: Distance
    metadata: JsonObject


S = TypeVar("S", bound=Statement)
Reply = TypeVar("Reply")


class PgVectorStore(VectorStore):
    """Keeps documents and their vectors in a PostgreSQL table, and finds the nearest.

    The rows' ids are drawn and recorded first, so an insert that is sent again adds nothing.
    """

    title = "Postgres PGVector Store"
    credential_type = CREDENTIAL

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        require_extra("psycopg")
        self._place = Parameters(Place, node.parameters)

    async def insert(self, context: Context, parts: Sequence[Part]) -> None:
        payloads = context.run.payloads

        async def reserve(session: "Session", asked: Reserve) -> list[str]:
            return await session.reserve(asked.count)

        async def insert(session: "Session", asked: Insert) -> int:
            vectors = vectors_in(payloads.read(asked.vectors), asked.dimensions)
            await session.insert(asked.ids, asked.documents, vectors)
            return len(vectors)

        place_of = await self._place.for_items(context, sorted({part.item for part in parts}))
        for part in parts:
            table, joined = place_of(part.item).table, payloads.write(b"".join(part.vectors))
            wanted = Reserve(table, len(part.documents))
            ids = await _call(context, part.item, wanted, reserve, list[str])
            rows = Insert(table, ids, part.documents, joined, dimensions_of(part.vectors[0]))
            await _call(context, part.item, rows, insert, int)

    async def nearest(self, context: Context, index: int, query: Vector, count: int) -> list[Match]:
        payloads, place = context.run.payloads, await self._place.for_item(context, index)
        required = place.options.metadata.by_name()
        for name, value in required.items():
            if is_object(value) or is_array(value):
                raise NodeError(f"The metadata filter {name!r} must be one value to compare with")

        async def search(session: "Session", asked: Search) -> list[Match]:
            vector = payloads.read(asked.query)
            return await session.nearest(vector, asked.count, asked.distance, asked.metadata)

        distance = place.options.distance_strategy
        asked = Search(place.table, payloads.write(query), count, distance, required)
        return await _call(context, index, asked, search, list[Match])


async def _call(
    context: Context,
    index: int,
    statement: S,
    make: Callable[["Session", S], Awaitable[Reply]],
    reply_type: type[Reply],
) -> Reply:
    credential = await Credential.load(context, CREDENTIAL, index)

    async def send(recorded: S, _key: str) -> Reply:
        await load("psycopg")
        from ..postgres import connected
        from .postgres import Session

        async with connected(credential.name, credential.value) as connection:
            return await make(Session(connection, recorded.table), recorded)

    kind = f"pgvector {type(statement).__name__.lower()}"
    nature = "reads" if isinstance(statement, Search) else "repeatable"
    policy = CallPolicy[S, Reply](nature, None if nature == "reads" else attrgetter("table"))
    return await context.host.call(
        index, kind, statement, send, reply_type, policy=policy, by=context.node.name
    )
