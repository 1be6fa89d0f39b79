"""Where a PGVector store keeps its rows."""

from typing import Literal

from msgspec import Struct

from ...sdk.parameters import Fields

Distance = Literal["cosine", "innerProduct", "euclidean"]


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
