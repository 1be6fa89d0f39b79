from abc import ABC, abstractmethod
from collections.abc import Coroutine
from inspect import Parameter
from typing import Any

from .....engine.workflow import Node, Ports
from ....sdk.context import Context
from ....sdk.errors import MisfitError, NodeError, UnsupportedError
from ....sdk.functions import Arguments, Function
from ....sdk.items import Item, Outputs
from .. import needed
from ..calling import FunctionNode, for_next_node, registered
from ..control import one_value
from ..fitting import arguments_for
from .runner import Runner

ONE_AT_A_TIME = ("the steps of a Python workflow",)
"""A run has one body open at most, even where its branches run in parallel."""


class BodyFunction(Function, ABC):
    """An `async def` whose first parameter is for the object through which it requests steps."""

    @abstractmethod
    def begin(self, runner: Runner, arguments: Arguments) -> Coroutine[Any, Any, Any]: ...

    def _value_parameters(self) -> list[Parameter]:
        return super()._value_parameters()[1:]


class RunBody(FunctionNode):
    """Runs the `async def` workflow that `function` names, with the JSON of its one item.

    See [Python](python.md). It gives what the workflow returns.
    """

    title = "Python Workflow"
    changes_state = ONE_AT_A_TIME

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if node.retry:
            raise UnsupportedError("it cannot be retried as a whole. Give its steps their tries")

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(hears_cancel=True)

    async def run(self, context: Context) -> Outputs:
        name, missing = self._name, needed(self._name)
        function = registered(context.host, name)
        if not isinstance(function, BodyFunction):
            raise MisfitError(missing, f"{name} is no longer an `async def` workflow")
        runner, value = Runner(context, missing), one_value(context, context.fed[0])
        arguments = arguments_for(
            context.run, function, value, self._takes, has_fitted=runner.has_begun
        )
        returned = await runner.run(lambda: function.begin(runner, arguments))
        try:
            result = function.stored_result(returned, is_exact=True)
        except ValueError as error:
            raise NodeError(str(error)) from None
        return [[Item(for_next_node(context, result), 0)]]
