"""Postgres PGVector Store."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Annotated, Any

from msgspec import Struct

from ....engine.data import Digest
from ...http.credential import Credential
from ...sdk.call_policy import READS, CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.values import JsonObject, is_array, is_object
from ..postgres import CREDENTIAL, Connection, call_server
from .documents import Document, Match, Metadata, Vector, dimensions_of, vectors_in
from .postgres import Collection, Columns, Distance, Session, Table
from .store import Part, VectorStore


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


_WRITES = CallPolicy[Any, Any]("repeatable", attrgetter("table"))


class PgVectorStore(VectorStore[Place]):
    """Keeps documents and their vectors in a PostgreSQL table, and finds the nearest.

    The rows' ids are drawn and recorded first, so an insert that is sent again adds nothing.
    """

    title = "Postgres PGVector Store"
    credential_type = CREDENTIAL
    packages = ("psycopg",)
    shape = Place

    async def insert(self, context: Context, parts: Sequence[Part]) -> None:
        payloads = context.run.payloads

        async def reserve(connection: Connection, asked: Reserve, _key: str) -> list[str]:
            return await Session(connection, asked.table).reserve(asked.count)

        async def insert(connection: Connection, asked: Insert, _key: str) -> int:
            vectors = vectors_in(payloads.read(asked.vectors), asked.dimensions)
            await Session(connection, asked.table).insert(asked.ids, asked.documents, vectors)
            return len(vectors)

        place_of = await self.parameters.for_items(context, sorted({part.item for part in parts}))
        for part in parts:
            table, joined = place_of(part.item).table, payloads.write(b"".join(part.vectors))
            wanted = Reserve(table, len(part.documents))
            credential = await Credential.load(context, CREDENTIAL, part.item)
            ids = await call_server(
                credential, "pgvector reserve", wanted, reserve, list[str], _WRITES
            )
            rows = Insert(table, ids, part.documents, joined, dimensions_of(part.vectors[0]))
            await call_server(credential, "pgvector insert", rows, insert, int, _WRITES)

    async def nearest(self, context: Context, index: int, query: Vector, count: int) -> list[Match]:
        payloads, place = context.run.payloads, await self.parameters.for_item(context, index)
        required = place.options.metadata.by_name()
        for name, value in required.items():
            if is_object(value) or is_array(value):
                raise NodeError(f"The metadata filter {name!r} must be one value to compare with")

        async def search(connection: Connection, asked: Search, _key: str) -> list[Match]:
            session, vector = Session(connection, asked.table), payloads.read(asked.query)
            return await session.nearest(vector, asked.count, asked.distance, asked.metadata)

        distance = place.options.distance_strategy
        asked = Search(place.table, payloads.write(query), count, distance, required)
        credential = await Credential.load(context, CREDENTIAL, index)
        return await call_server(credential, "pgvector search", asked, search, list[Match], READS)
