"""If and Filter, which differ only in whether the second output is shown."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.each_item import error_item, fail_node
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Parameters
from .comparisons import Comparisons
from .conditions import Conditions, combined
from .questions import Questions
from .routing import Routed, Rules, route

PASSED, FAILED = 0, 1


class TypedRules(Rules, frozen=True):
    conditions: Conditions = Conditions()

    def choose(self, questions: Questions) -> Sequence[int]:
        return (PASSED if self.conditions.hold(questions) else FAILED,)


class ComparisonRules(Rules, frozen=True):
    conditions: Comparisons = Comparisons()
    combine_operation: str = "all"

    def choose(self, questions: Questions) -> Sequence[int]:
        results = (each.holds(questions) for each in self.conditions.in_order())
        return (PASSED if self.passes(results) else FAILED,)

    def passes(self, results: Iterable[bool]) -> bool:
        return combined(results, self.combine_operation, ("all", "any"))


class FilterComparisonRules(ComparisonRules, frozen=True):
    combine_conditions: str = "AND"

    def passes(self, results: Iterable[bool]) -> bool:
        return combined(results, self.combine_conditions, ("AND", "OR"))


class Branch(NodeType):
    versions = (1, 2, 2.1, 2.2, 2.3)
    only_computes = True
    first_rules: ClassVar[type[Rules]]
    """Those of version 1."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        rules = self.first_rules if node.version == 1 else TypedRules
        self._rules = Parameters[Rules](rules, node.parameters)

    async def run(self, context: Context) -> Outputs:
        failed = fail_node if self.node.version == 1 else self._failed
        return await route(context, self._rules, 2, failed)

    def _failed(self, index: int, item: Item, error: NodeError) -> Routed:
        if self.node.on_error == "continueErrorOutput":
            return PASSED, error_item(index, item, error)
        return FAILED, item


class If(Branch):
    """Sends each item to `true` or `false`, by conditions.

    Conditions compare text, numbers, dates, booleans, arrays or objects, and all or any of them
    must hold. From version 2 on, a value of the wrong type is an error unless the node converts
    types. If the node goes on after errors, that item leaves by the error output where there is
    one, and by `false` otherwise. Regular expressions are JavaScript's, bare or as `/source/flags`.
    """

    title = "If"
    first_rules = ComparisonRules

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)


class Filter(Branch):
    """Keeps the items that meet its conditions, which are written as for If.

    If the node goes on after errors, an item that cannot be compared leaves by the error output
    where there is one, and is dropped otherwise.
    """

    title = "Filter"
    first_rules = FilterComparisonRules
