from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields
from ...sdk.values import UNDEFINED, Value, to_number
from ..configured import Configured


class Settings(Fields, frozen=True):
    max_items: Value = 1
    keep: str = "firstItems"


class Limit(Configured[Settings]):
    """Keeps the first or the last so many items, in their order. With fewer, it keeps all."""

    title = "Limit"
    versions = (1,)
    only_computes = True
    shape = Settings

    async def run(self, context: Context) -> Outputs:
        settings = await self.parameters.for_item(context)
        items = context.run.payloads.items(context.fed[0].items)  # decodes only what is picked
        kept = _kept(range(context.count), settings)
        return [[Item(items[index].json, index, items[index].binary) for index in kept]]


def _kept(indexes: range, settings: Settings) -> range:
    if settings.max_items is UNDEFINED:
        return indexes
    count = to_number(settings.max_items)
    if count != count:
        return range(0) if settings.keep == "firstItems" else indexes
    count = max(-len(indexes), min(count, len(indexes)))
    if settings.keep == "firstItems":
        return indexes[: int(count)]
    return indexes[int(len(indexes) - count) :]
