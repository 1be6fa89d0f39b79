"""Simple Vector Store."""

from collections.abc import Sequence

from ...sdk.context import Context
from ...sdk.parameters import Fields
from ...sdk.threads import in_thread
from ...sdk.values import Value, is_object, to_text
from .collection import Collection
from .documents import Match, Vector
from .index import Indexes
from .store import Part, VectorStore


class Place(Fields, frozen=True):
    memory_key: Value = "vector_store_key"
    clear_store: bool = False


class SimpleStore(VectorStore[Place]):
    """Keeps documents and their vectors in stepfold's own database, and finds the nearest.

    From version 1.2 on, all workflows that name the same key share a store.
    """

    title = "Simple Vector Store"
    packages = ("apsw", "sqlite_vec")
    shape = Place

    async def insert(self, context: Context, parts: Sequence[Part]) -> None:
        place_of = await self.parameters.for_items(context, sorted({part.item for part in parts}))
        filled: set[str] = set()
        for part in parts:
            place = place_of(part.item)
            name = self._name(context, place)
            collection = Collection(context.host.shared.common, name)
            if place.clear_store and name not in filled:
                await in_thread(collection.clear)
            filled.add(name)
            await in_thread(collection.add, context.run.id, part.documents, part.vectors)

    async def nearest(self, context: Context, index: int, query: Vector, count: int) -> list[Match]:
        name = self._name(context, await self.parameters.for_item(context, index))
        collection = Collection(context.host.shared.common, name)
        copy = context.host.resources.get(Indexes).of(name)
        return await in_thread(collection.nearest, copy, query, count)

    def _name(self, context: Context, place: Place) -> str:
        """As in n8n, so that a later version can name the store of an earlier one."""
        key = place.memory_key
        name = to_text(key.get("value") if is_object(key) else key)
        return name if self.node.version >= 1.2 else f"{context.run.workflow.id}__{name}"
