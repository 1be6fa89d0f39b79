"""Runs a hosted node for just one of its items, in a job of its own."""

from ..expressions import Template, evaluate
from ..sdk.context import Context
from ..sdk.items import Item
from ..sdk.values import JsonObject
from .marshalling import Evaluation, cell


class OneItem(Context):
    """The node's context, as if that item were its only one. Its calls count as that item's."""

    def __init__(self, whole: Context, index: int) -> None:
        super().__init__(whole.host, whole.node, whole.run_index, whole.fed, whole.main_input)
        self.whole = whole
        self.index = index
        self._values: dict[str, JsonObject] = {}

    def input(self, index: int) -> list[Item]:
        return self.whole.input(index)[self.index : self.index + 1]

    async def evaluate(self, asked: Evaluation) -> list[JsonObject]:
        """Once for all of the item's jobs, or `$now` would differ from one to the next."""
        if asked.source not in self._values:
            ((value,),) = await evaluate(self.whole, [Template(asked.source)], [self.index])
            self._values[asked.source] = cell(value)
        return [self._values[asked.source] for _ in asked.indexes]
