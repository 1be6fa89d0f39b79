import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.conversion import convert, describe
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, to_number, to_text
from .comparisons import Comparisons
from .conditions import Conditions
from .failures import pass_nothing, unknown_choice
from .questions import Questions
from .routing import Routed, Rules, route

MAX_OUTPUTS = 1000
DEFAULT_OUTPUTS = 4
DEFAULT_RULES: JsonObject = {"values": [{}]}
"""One rule with no conditions, which every item meets."""


def _output(value: Value) -> int:
    text = to_text(value)
    if not re.fullmatch(r"-?[0-9]{1,9}", text):
        raise NodeError(f"An output must be a whole number, not {describe(value)}")
    return int(text)


class ByIndex(Rules, frozen=True):
    output: Value = 0

    def choose(self, questions: Questions) -> Sequence[int]:
        return (_output(self.output),)


class ByNumber(Rules, frozen=True):
    output: Value = UNDEFINED

    def choose(self, questions: Questions) -> Sequence[int]:
        return (_output(convert(self.output, "number", "The output")),)


class ByComparison(Rules, frozen=True):
    """Versions 1 and 2 compare one value, which is evaluated once, with that of each rule."""

    value1: Value = UNDEFINED
    rules: Comparisons = Comparisons()
    fallback_output: Value = -1

    def choose(self, questions: Questions) -> Sequence[int]:
        for rule in self.rules.in_order():
            if replace(rule, value1=self.value1).holds(questions):
                return (_output(rule.output),)
        return () if self.fallback_output == -1 else (_output(self.fallback_output),)


class Rule(Fields, frozen=True):
    conditions: Conditions = Conditions()


class RuleOptions(Options, frozen=True):
    ignored = frozenset({"ignoreCase", "looseTypeValidation", "renameFallbackOutput"})

    fallback_output: Value = "none"
    all_matching_outputs: bool = False


class ByConditions(Rules, frozen=True):
    rules: list[Rule] = []
    options: RuleOptions = RuleOptions()

    def choose(self, questions: Questions) -> Iterator[int]:
        met = False
        for output, rule in enumerate(self.rules):
            if rule.conditions.hold(questions):
                met = True
                yield output
                if not self.options.all_matching_outputs:
                    return
        fallback = self.options.fallback_output
        if self.rules and not met and fallback not in ("none", UNDEFINED):
            yield len(self.rules) if fallback == "extra" else _output(fallback)


class Mode(Fields, frozen=True):
    mode: str = "rules"


class Count(Fields, frozen=True):
    count: int = DEFAULT_OUTPUTS


def _rules(node: Node) -> list[Value]:
    if node.version >= 3:
        rules = get_field(node.parameters.get("rules", DEFAULT_RULES), "values")
    else:
        rules = get_field(node.parameters, "rules.rules")
    return rules if is_array(rules) else []


def _count(node: Node) -> Value:
    """How many outputs there are. In expression mode that can itself be an expression."""
    if node.version == 1:
        return DEFAULT_OUTPUTS
    if node.parameters.get("mode") == "expression":
        name = "outputsAmount" if node.version == 2 else "numberOutputs"
        return node.parameters.get(name, DEFAULT_OUTPUTS)
    return len(_rules(node)) + (get_field(node.parameters, "options.fallbackOutput") == "extra")


def _by_comparison(node: Node) -> JsonObject:
    data_type = fixed_choice(
        node.parameters, "dataType", "number", ["boolean", "dateTime", "string"]
    )
    defaults = {"value2": 0} if data_type == "dateTime" else {}
    rules = [defaults | rule for rule in _rules(node) if is_object(rule)]
    if node.version == 2:
        rules = [rule | {"output": at} for at, rule in enumerate(rules)]
    value1 = {"boolean": False, "number": 0}.get(data_type, "")
    return {"value1": value1} | node.parameters | {"rules": {data_type: rules}}


def _plan(node: Node) -> Parameters[Rules]:
    if Parameters(Mode, node.parameters).fixed().mode == "expression":
        return Parameters[Rules](ByNumber if node.version >= 3 else ByIndex, node.parameters)
    if node.version >= 3:
        return Parameters[Rules](ByConditions, node.parameters | {"rules": _rules(node)})
    return Parameters[Rules](ByComparison, _by_comparison(node))


def _failed(index: int, item: Item, error: NodeError) -> Routed:
    return 0, Item({"error": error.message})


class Switch(NodeType):
    """Sends each item to the output of the rule that it meets, or that an expression names.

    Rules are tried in order and written as for If. From version 3 on, an item can go to every
    rule that it meets. One that meets none is dropped, unless there is a fallback output.
    Outputs are numbered from 0, and there are 1,000 at most.
    """

    title = "Switch"
    versions = (1, 2, 3, 3.1, 3.2, 3.3, 3.4)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._unknown = unknown_choice(node.parameters, mode=("rules", "expression"))
        self._rules = _plan(node)
        self._count = Parameters(Count, {"count": _count(node)})

    @classmethod
    def ports(cls, node: Node) -> Ports:
        count = to_number(_count(node))
        return Ports(outputs=int(count) if 0 <= count <= MAX_OUTPUTS else DEFAULT_OUTPUTS)

    async def run(self, context: Context) -> Outputs:
        if self._unknown:
            return pass_nothing(context, self._unknown)
        count = (await self._count.for_item(context)).count
        if not 0 <= count <= MAX_OUTPUTS:
            raise NodeError(f"A Switch can have up to {MAX_OUTPUTS:,} outputs, not {count:,}")
        return await route(context, self._rules, count, _failed)
