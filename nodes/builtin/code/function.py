from abc import abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.values import Value
from .code import source_from
from .returned import failed_item, item_from, items_from
from .user_code import CodeOutcome, Style, needs_of_source, run_source


class _OlderCode(NodeType):
    """Unlike Code, these treat a result of the wrong shape as they do an error that was thrown,
    and keep their changes to static data when they fail."""

    versions = (1,)
    needs_items = False
    default_source: ClassVar[str]
    style: ClassVar[Style]

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._source = source_from(node.parameters.get("functionCode", self.default_source))

    def needs(self) -> Iterable[Need]:
        return needs_of_source(self._source)

    async def run(self, context: Context) -> Outputs:
        context.shares_on_failure = True
        return [await run_source(context, self._source, self.style, partial(self._items, context))]

    @abstractmethod
    def _items(self, context: Context, outcomes: list[CodeOutcome]) -> list[Item]: ...


class Function(_OlderCode):
    """The forerunner of Code for all items: JavaScript that is given `items` and returns them."""

    title = "Function"
    default_source = "for (const item of items) item.json.myNewField = 1; return items;"
    style = "function"

    def _items(self, context: Context, outcomes: list[CodeOutcome]) -> list[Item]:
        try:
            return items_from(_value_of(outcomes[0]), context.run.payloads, strict=False)
        except NodeError as error:
            return [failed_item(context, error.failure, None)]


class FunctionItem(_OlderCode):
    """The forerunner of Code for each item: JavaScript that is given `item`, its JSON."""

    title = "Function Item"
    default_source = "item.myNewField = 1; return item;"
    style = "functionItem"

    def _items(self, context: Context, outcomes: list[CodeOutcome]) -> list[Item]:
        items: list[Item] = []
        for index, outcome in enumerate(outcomes):
            try:
                returned = _value_of(outcome) | {"pairedItem": index}
                items.append(item_from(returned, context.run.payloads, index))
            except NodeError as error:
                items.append(failed_item(context, error.failure, index))
                if outcome.error:
                    items[-1].paired = None
        return items


def _value_of(outcome: CodeOutcome) -> Value:
    if outcome.error:
        raise NodeError.of(outcome.error)
    return outcome.value
