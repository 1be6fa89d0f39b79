"""The part of a built workflow that runs side by side.

A node of the graph has one step open at most, so such a part cannot be drawn as nodes. It is one
node instead, which has the part in its parameters, and goes through it as a body.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from .....engine.workflow import Node, Retry
from ....sdk.context import Context
from ....sdk.errors import NodeError, UnsupportedError
from ....sdk.functions import Function
from ....sdk.items import Item, Outputs
from ....sdk.node_type import Need, NodeType
from ....sdk.values import JsonObject, Value, is_array
from .. import needed
from ..calling import registered
from ..control import one_value
from .asks import SleepAsk, ValueAsk, ValueSignalAsk
from .node import ONE_AT_A_TIME
from .runner import Runner


class _Part(Struct, frozen=True, omit_defaults=True, tag=True, tag_field="part", rename="camel"):
    pass


class Call(_Part, frozen=True):
    function: str
    retry: Retry | None = None
    on_error: "Part | None" = None
    takes: JsonObject | None = None


class Chain(_Part, frozen=True):
    parts: "tuple[Part, ...]"


class Branch(_Part, frozen=True):
    condition: Call
    then: "Part"
    otherwise: "Part"


class While(_Part, frozen=True):
    condition: Call
    body: "Part"


class Join(_Part, frozen=True):
    arms: "tuple[Part, ...]"
    concurrency: int


class ForEach(_Part, frozen=True):
    body: "Part"
    concurrency: int


class Sleep(_Part, frozen=True):
    length_ms: int


class WaitFor(_Part, frozen=True):
    signal: str
    timeout_ms: int | None
    schema: JsonObject = {}


Part = Call | Chain | Branch | While | Join | ForEach | Sleep | WaitFor


def all_within(part: Part) -> Iterator[Part]:
    yield part
    for field in msgspec.structs.astuple(part):
        values: tuple[Any, ...] = field if isinstance(field, tuple) else (field,)  # pyright: ignore[reportUnknownVariableType]
        for each in values:
            yield from all_within(each) if isinstance(each, Part) else ()


class SideBySide(NodeType):
    """Runs a `for_each` or a `join` of a built workflow, with several of its steps open at once."""

    title = "Side by Side"
    versions = (1,)
    changes_state = ONE_AT_A_TIME

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        try:
            self._part: Part = msgspec.convert(node.parameters.get("part"), Part)
        except msgspec.ValidationError as error:
            raise UnsupportedError(f"its part is malformed: {error}") from None
        calls = (each for each in all_within(self._part) if isinstance(each, Call))
        self._functions = list(dict.fromkeys(call.function for call in calls))

    def needs(self) -> Iterable[Need]:
        return [Need("function", name) for name in self._functions]

    async def run(self, context: Context) -> Outputs:
        functions = {name: registered(context.host, name) for name in self._functions}
        runner = Runner(context, needed(next(iter(self._functions), "")))
        walk = _Walk(runner, functions.__getitem__)
        value = await runner.run(
            partial(walk.through, self._part, one_value(context, context.fed[0]))
        )
        return [[Item(value, 0)]]


class _Walk:
    def __init__(self, runner: Runner, function: Callable[[str], Function]) -> None:
        self._ask = runner.ask
        self._function = function

    async def through(self, part: Part, value: Value) -> Value:
        match part:
            case Call():
                return await self._call(part, value)
            case Chain():
                for each in part.parts:
                    value = await self.through(each, value)
            case Branch():
                is_met = await self.through(part.condition, value)
                return await self.through(part.then if is_met else part.otherwise, value)
            case While():
                while await self.through(part.condition, value):
                    value = await self.through(part.body, value)
            case Join():
                arms = [partial(self.through, arm, value) for arm in part.arms]
                return await _at_most(part.concurrency, arms)
            case ForEach():
                if not is_array(value):
                    raise NodeError("The value to loop over is not a list")
                rounds = [partial(self.through, part.body, each) for each in value]
                return await _at_most(part.concurrency, rounds)
            case Sleep():
                await self._ask(SleepAsk(part.length_ms))
            case WaitFor():
                return [
                    value,
                    await self._ask(
                        ValueSignalAsk(part.signal, part.timeout_ms, value, part.schema)
                    ),
                ]
        return value

    async def _call(self, call: Call, value: Value) -> Value:
        ask = ValueAsk(self._function(call.function), value, call.retry, call.takes)
        try:
            return await self._ask(ask)
        except Exception:
            if call.on_error is None or ask.failure is None:
                raise
        return await self.through(call.on_error, [value, ask.failure.message])


async def _at_most(count: int, jobs: Sequence[Callable[[], Awaitable[Value]]]) -> list[Value]:
    """Their results, in their order. The first failure ends them all."""
    results: list[Value] = [None] * len(jobs)
    remaining = enumerate(jobs)

    async def work() -> None:
        for index, job in remaining:
            results[index] = await job()

    await asyncio.gather(*(work() for _ in range(min(count, len(jobs)))))
    return results
