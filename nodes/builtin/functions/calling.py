from collections.abc import Iterable
from functools import partial

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError, UnavailableError, UnsupportedError
from ...sdk.functions import Function
from ...sdk.host import Host
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Parameters, Verbatim
from ...sdk.typed_times import has_zones, without_zones
from ...sdk.values import Value
from . import is_built, needed
from .fitting import arguments_for
from .invoking import call_function


class _Parameters(Fields, frozen=True):
    function: str = ""
    takes: Verbatim = None


class FunctionNode(NodeType):
    """A node whose work is one of the application's functions."""

    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        fixed = Parameters(_Parameters, node.parameters).fixed()
        self._name, self._takes = fixed.function, fixed.takes
        if not self._name:
            raise UnsupportedError("it names no function")

    def needs(self) -> Iterable[Need]:
        return [Need("function", self._name)]


def registered(host: Host, name: str) -> Function:
    """The run is held if this process lacks it."""
    if (function := host.permissions.functions.get(name)) is None:
        raise UnavailableError(needed(name))
    return function


class CallFunction(FunctionNode):
    """Calls a Python function with each item's JSON, and gives what it returns.

    The parameter `function` is the name of one that the application has registered: see
    [Python in workflow files](plugins.md). Each call is recorded, so one that has succeeded is
    never made again.
    """

    title = "Python Function"

    async def run(self, context: Context) -> Outputs:
        host, function = context.host, registered(context.host, self._name)

        async def call(index: int, item: Item, _: Fields) -> list[Item]:
            arguments = partial(arguments_for, context.run, function, item.json, self._takes)
            value = await call_function(host, index, function, item.json, arguments)
            return [Item(for_next_node(context, value), index)]

        def failed(index: int, _: Item, error: NodeError) -> Item:
            return Item({"error": error.message}, index, error=error.message)

        context.marks_failed_items = True
        return [await each_item(context, NO_PARAMETERS, call, failed)]


class Condition(CallFunction):
    """Passes each item to the first output if a Python function is true of it, else the second."""

    title = "Python Condition"

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2)

    async def run(self, context: Context) -> Outputs:
        yes: list[Item] = []
        no: list[Item] = []
        (answers,) = await super().run(context)
        for item, answer in zip(context.copy_of(context.fed[0]), answers, strict=False):
            if answer.error is not None:
                no.append(answer)
            else:
                (yes if answer.json else no).append(item)
        return [yes, no]


def for_next_node(context: Context, value: Value) -> Value:
    """Only the nodes of a built workflow can read a time with its zone."""
    is_for_others = has_zones(value) and not is_built(context.run.workflow)
    return without_zones(value) if is_for_others else value
