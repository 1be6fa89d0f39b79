from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import fixed_choice
from ...sdk.values import is_object
from .repeated_items import RepeatedItems
from .seen_items import ForgetSeenItems, SeenItems


def _within_input(node: Node) -> RepeatedItems:
    return RepeatedItems(node.parameters, "nothing" if node.version < 1.1 else "nulls")


_OPERATIONS = {
    "removeDuplicateInputItems": _within_input,
    "removeItemsSeenInPreviousExecutions": SeenItems,
    "clearDeduplicationHistory": ForgetSeenItems,
}


class RemoveDuplicates(NodeType):
    """Drops the items that repeat an earlier one, of the same input or of an earlier run.

    Across runs, an item is kept if its value is new, higher than any before, or a later date.
    The history of values holds 10,000 unless `historySize` says otherwise, and the node fails
    rather than forget one.
    """

    title = "Remove Duplicates"
    versions = (1, 1.1, 2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters if node.version >= 2 else {}
        name = fixed_choice(raw, "operation", "removeDuplicateInputItems", _OPERATIONS)
        self._operation = _OPERATIONS[name](node)
        self.only_computes = isinstance(self._operation, RepeatedItems)
        options = node.parameters.get("options")
        if is_object(options) and options.get("scope", "node") != "node":
            self.changes_state = ("the items seen by the workflow",)

    async def run(self, context: Context) -> Outputs:
        try:
            return await self._operation.run(context)
        except NodeError as error:
            if self.node.version < 2 or not self.node.continues_on_error:
                raise
            return [[Item(context.items[0].json, error=error.message)]]
