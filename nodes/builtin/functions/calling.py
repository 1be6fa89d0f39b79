from collections.abc import Iterable
from contextlib import nullcontext
from operator import attrgetter

from msgspec import Struct

from ....engine.workflow import Node, Ports
from ...sdk.call_policy import CallPolicy, never
from ...sdk.context import Context
from ...sdk.each_item import NO_PARAMETERS, each_item
from ...sdk.errors import NodeError, UnavailableError, UnsupportedError
from ...sdk.functions import CurrentStep, Threads
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need, NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import Value
from . import needed


class _Parameters(Fields, frozen=True):
    function: str = ""


class _FunctionCall(Struct, frozen=True):
    function: str
    value: Value


class _Reply(Struct, frozen=True):
    value: Value


_POLICY = CallPolicy[_FunctionCall, _Reply](
    identity=attrgetter("function"), leaves_doubt=never, stand_in=lambda _, data: _Reply(data)
)


class CallFunction(NodeType):
    """Calls a Python function with each item's JSON, and gives what it returns.

    The parameter `function` is the name of one that the application has registered: see
    [Python](python.md). Each call is recorded, so one that has succeeded is never made again.
    """

    title = "Python Function"
    versions = (1,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._name = Parameters(_Parameters, node.parameters).fixed().function
        if not self._name:
            raise UnsupportedError("it names no function")

    def needs(self) -> Iterable[Need]:
        return [Need("function", self._name)]

    async def run(self, context: Context) -> Outputs:
        host = context.host
        if (function := host.permissions.functions.get(self._name)) is None:
            raise UnavailableError(needed(self._name))
        room = nullcontext() if function.is_async else host.resources.get(Threads).room

        # An exception counts as no reply: the function may have acted, so its key must stay.
        async def send(request: _FunctionCall, key: str) -> _Reply:
            return _Reply(await function.invoke(request.value, CurrentStep(context.run.id, key)))

        async def call(index: int, item: Item, _: Fields) -> list[Item]:
            request = _FunctionCall(self._name, item.json)
            async with room:
                reply = await host.call(index, "function", request, send, _Reply, policy=_POLICY)
            return [Item(reply.value, index)]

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
