"""If and Filter, which differ only in whether the second output is shown."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

from ...engine.workflow import Node, Ports
from ..context import Context
from ..each_item import error_item
from ..errors import NodeError
from ..items import Item, Outputs
from ..node_type import NodeType
from ..parameters import Parameters
from .comparisons import Comparisons
from .conditions import Conditions
from .failures import fail_node
from .questions import Questions
from .routing import Routed, Rules, Trial, route

PASSED, FAILED = 0, 1


class TypedRules(Rules, frozen=True):
    conditions: Conditions = Conditions()

    def trials(self) -> Iterable[Trial]:
        return self.conditions.trials()

    def choose(self, questions: Questions) -> Sequence[int]:
        return (PASSED if self.conditions.hold(questions) else FAILED,)


class ComparisonRules(Rules, frozen=True):
    conditions: Comparisons = Comparisons()
    combine: Literal["all", "any", "AND", "OR"] = "all"

    def trials(self) -> Iterable[Trial]:
        return self.conditions.trials()

    def choose(self, questions: Questions) -> Sequence[int]:
        combine = all if self.combine in ("all", "AND") else any
        passed = combine(each.holds(questions) for each in self.conditions.in_order())
        return (PASSED if passed else FAILED,)


class Branch(NodeType):
    versions = (1, 2, 2.1, 2.2, 2.3)
    combine_parameter: ClassVar[str]
    """What version 1 calls the choice between all and any."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        shape: type[Rules] = ComparisonRules if node.version == 1 else TypedRules
        combine = node.parameters.get(self.combine_parameter, "all")
        self._rules = Parameters[Rules](shape, node.parameters | {"combine": combine})

    async def run(self, context: Context) -> Outputs:
        failed = fail_node if self.node.version == 1 else self._failed
        return await route(context, self._rules, 2, failed)

    def _failed(self, index: int, item: Item, error: NodeError) -> Routed:
        if self.node.on_error == "continueErrorOutput":
            return PASSED, error_item(index, item, error)
        return FAILED, item


class If(Branch):
    """Sends each item to `true` or `false`, by conditions."""

    title = "If"
    combine_parameter = "combineOperation"

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)


class Filter(Branch):
    """Keeps the items that meet its conditions."""

    title = "Filter"
    combine_parameter = "combineConditions"
