"""The statements of the PGVector store, on the user's own server and in n8n's tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, LiteralString, cast

from msgspec import Struct

from ...sdk.parameters import Fields
from ...sdk.values import JsonObject, stringify, to_text
from ..postgres import Connection, Statements, storable, table_name
from .documents import Document, Match, Vector, floats_of

Distance = Literal["cosine", "innerProduct", "euclidean"]

_OPERATORS: dict[Distance, LiteralString] = {
    "cosine": "<=>",
    "innerProduct": "<#>",
    "euclidean": "<->",
}


class Columns(Fields, frozen=True):
    id_column_name: str = "id"
    vector_column_name: str = "embedding"
    content_column_name: str = "text"
    metadata_column_name: str = "metadata"


class Collection(Fields, frozen=True):
    use_collection: bool = False
    collection_name: str = "n8n"
    collection_table_name: str = "n8n_vector_collections"


class Table(Struct, frozen=True):
    name: str
    columns: Columns
    collection: Collection


class Session(Statements):
    def __init__(self, connection: Connection, table: Table) -> None:
        super().__init__(
            connection,
            table=table_name(table.name),
            collections=table_name(table.collection.collection_table_name),
            id=[table.columns.id_column_name],
            text=[table.columns.content_column_name],
            metadata=[table.columns.metadata_column_name],
            vector=[table.columns.vector_column_name],
        )
        self._table = table

    async def reserve(self, count: int) -> list[str]:
        """Makes what is missing, and draws the ids of so many rows to come."""
        await self._lock_for_creating()
        if not await self._exists("table"):
            await self._rows("create extension if not exists vector")
            await self._rows(
                """create table {table} ({id} uuid not null default gen_random_uuid() primary key,
                {text} text, {metadata} jsonb, {vector} vector)"""
            )
        if self._table.collection.use_collection:
            await self._create_collection()
        drawn = await self._rows(
            """select coalesce(nextval(pg_get_serial_sequence($1, $2))::text,
            gen_random_uuid()::text) from generate_series(1, $3::integer)""",
            *(self._spelled("table"), self._table.columns.id_column_name, count),
        )
        return [each for (each,) in drawn]

    async def insert(
        self, ids: Sequence[str], documents: Sequence[Document], vectors: Sequence[Vector]
    ) -> None:
        """Made twice, it adds nothing the second time."""
        column, value, more = "", "", ()
        if self._table.collection.use_collection:
            column, value, more = ", collection_id", ", $5", (await self._collection_id(),)
        statement = self._statement(
            "insert into {table} ({id}, {text}, {metadata}, {vector}" + column + ")"
            " overriding system value values ($1, $2, $3, $4" + value + ")"
            " on conflict ({id}) do nothing"
        )
        rows = (
            (id, storable(each.page_content), stringify(storable(each.metadata)), _text(vector))
            for id, each, vector in zip(ids, documents, vectors, strict=True)
        )
        await self._connection.cursor().executemany(statement, (row + more for row in rows))

    async def delete(self, fingerprints: Mapping[str, str]) -> None:
        """The rows with those ids, if their texts still have the fingerprints that are given."""
        if await self._exists("table"):
            statement = self._statement(
                """delete from {table} where {id} = $1
                and $2 in ('', encode(sha256(convert_to({text}, 'UTF8')), 'hex'))"""
            )
            await self._connection.cursor().executemany(statement, fingerprints.items())

    async def nearest(
        self, query: Vector, count: int, distance: Distance, required: JsonObject
    ) -> list[Match]:
        """A table that nothing has been inserted into yet does not exist, and has no matches."""
        if not await self._exists("table"):
            return []
        values: list[object] = [_text(query), count]
        conditions: list[LiteralString] = ["{vector} is not null"]

        def place(value: object) -> LiteralString:
            values.append(value)
            return cast(LiteralString, f"${len(values)}")

        for name, value in required.items():
            conditions.append(f"{{metadata}} ->> {place(name)}::text = {place(to_text(value))}")
        if self._table.collection.use_collection:
            own = await self._collection_id() if await self._exists("collections") else None
            conditions.append(f"collection_id = {place(own)}")
        found = await self._rows(
            "select {text}, {metadata}, to_json({id}), {vector} " + _OPERATORS[distance] + " $1"
            " from {table} where " + " and ".join(conditions) + " order by 4 limit $2",
            *values,
        )
        return [
            Match(Document(text, metadata or {}, id), score)
            for text, metadata, id, score in found
            if text is not None and not math.isnan(score)
        ]

    async def _create_collection(self) -> None:
        if not await self._exists("collections"):
            await self._rows(
                """create table {collections} (uuid uuid not null default gen_random_uuid()
                primary key, name character varying, cmetadata jsonb)"""
            )
        if not await self._rows(
            "select from pg_attribute where attrelid = $1::regclass and attname = 'collection_id'",
            self._spelled("table"),
        ):
            await self._rows(
                """alter table {table} add column collection_id uuid
                references {collections} (uuid) on delete cascade"""
            )
        if await self._collection_id() is None:
            name = self._table.collection.collection_name
            await self._rows("insert into {collections} (name) values ($1)", name)

    async def _collection_id(self) -> object:
        name = self._table.collection.collection_name
        found = await self._rows("select uuid from {collections} where name = $1", name)
        return found[0][0] if found else None


def _text(vector: Vector) -> str:
    return f"[{','.join(f'{each:.9g}' for each in floats_of(vector))}]"
