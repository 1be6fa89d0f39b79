"""The kinds of step that a body can ask for."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from .....engine.data import Millis
from .....engine.events import RequestKind
from .....engine.workflow import Retry
from ....sdk.errors import Failure, NodeError, UnavailableError
from ....sdk.functions import Arguments, Function
from ....sdk.host import Host
from ....sdk.items import Item
from ....sdk.moments import LATEST_WAKE
from ....sdk.step_host import Callee
from ....sdk.typed_values import as_type, schema_of
from ....sdk.values import JsonObject, Value
from .. import needed_workflow
from ..invoking import call_function


class Ask:
    """One thing that the code awaits. The methods that convert values raise `ValueError`."""

    kind: RequestKind
    retry: Retry | None = None
    wait_ms: int | None = None
    ends_at: Millis | None = None
    signal: str | None = None

    future: asyncio.Future[Any]
    after: int
    """How many answers the body had heard when it asked."""
    request = 0
    """Its number in the log, once it is there."""
    failure: Failure | None = None

    def __init__(self, name: str, value: Value) -> None:
        self.name = name
        self.value = value
        """The step's input."""

    def is_like(self, recorded: Value) -> bool:
        """Whether a request of this name, whose input is not the same JSON, is this one."""
        return True

    def check(self, host: Host) -> None:
        """Before it is logged."""

    def deadline(self, now: Millis) -> Millis | None:
        if self.wait_ms is None:
            return None
        return min(now + self.wait_ms if self.ends_at is None else self.ends_at, LATEST_WAKE)

    def work(self, host: Host) -> Awaitable[Value]:
        raise NotImplementedError("the engine's own rules carry out a wait")

    def result(self, items: Sequence[Item]) -> Any:
        return None


class FunctionAsk(Ask):
    """A call with arguments by name."""

    kind = "function"
    _checked: Arguments | None = None

    def __init__(self, function: Function, value: Value) -> None:
        super().__init__(function.name, value)
        self._function, self.retry = function, function.options.retry

    def is_like(self, recorded: JsonObject) -> bool:
        """A parameter may have been renamed, or its type may have gained a field with a default."""
        old = recorded if recorded.keys() == self.value.keys() else _renamed(recorded, self.value)
        return self._function.arguments(old) == self._arguments()

    def check(self, host: Host) -> None:
        self._checked = self._arguments()

    def work(self, host: Host) -> Awaitable[Value]:
        return call_function(host, 0, self._function, None, self._fresh_arguments)

    def _fresh_arguments(self) -> Arguments:
        """Each try gets its own, since a function may change them."""
        checked, self._checked = self._checked, None
        return checked or self._arguments()

    def result(self, items: Sequence[Item]) -> Any:
        return as_type(items[0].json, self._function.gives)

    def _arguments(self) -> Arguments:
        return self._function.arguments(self.value)


class ValueAsk(FunctionAsk):
    """A call with the one value of a built workflow, which stays JSON."""

    def __init__(self, function: Function, value: Value, retry: Retry | None) -> None:
        super().__init__(function, value)
        self.retry = retry

    def is_like(self, recorded: Value) -> bool:
        return False

    def result(self, items: Sequence[Item]) -> Value:
        return items[0].json

    def _arguments(self) -> Arguments:
        return self._function.spread(self.value)


class ChildAsk(Ask):
    kind = "child"

    def __init__(self, workflow: str, value: Value, takes: Any, gives: Any) -> None:
        super().__init__(workflow, value)
        self._workflow, self._gives = workflow, gives
        self._typed = partial(as_type, kind=takes)

    def is_like(self, recorded: Value) -> bool:
        return self._typed(recorded) == self._typed(self.value)

    def check(self, host: Host) -> None:
        self._typed(self.value)
        self._check_known(host)

    async def work(self, host: Host) -> Value:
        self._check_known(host)
        callee = Callee(self._workflow, is_of_app=True)
        ended = await host.step.call_workflow(0, callee, [Item(self.value)])
        if ended.error:
            raise NodeError.of(ended.error)
        return next((items[0].json for items in ended.outputs or () if items), None)

    def result(self, items: Sequence[Item]) -> Any:
        return as_type(items[0].json, self._gives)

    def _check_known(self, host: Host) -> None:
        if self._workflow not in host.permissions.workflows:
            raise UnavailableError(needed_workflow(self._workflow))


class SleepAsk(Ask):
    """If the code now gives another length, a sleep that has begun keeps its own."""

    kind = "sleep"

    def __init__(self, length_ms: int) -> None:
        super().__init__("Sleep", {"seconds": length_ms / 1000})
        self.wait_ms = length_ms

    @classmethod
    def until(cls, moment: Millis, now: Millis) -> "SleepAsk":
        ask = cls(max(0, moment - now))
        ask.ends_at = max(0, moment)
        return ask


class SignalAsk(Ask):
    kind = "signal"

    def __init__(
        self, signal: str, data: Any, timeout_ms: int | None, about: Value, about_type: Any = Any
    ) -> None:
        seconds = None if timeout_ms is None else timeout_ms / 1000
        super().__init__(signal, {"about": about, "seconds": seconds, "schema": schema_of(data)})
        self.signal, self.wait_ms, self._data = signal, timeout_ms, data
        self._typed = partial(as_type, kind=about_type)

    def is_like(self, recorded: JsonObject) -> bool:
        old, new = recorded["about"], self.value["about"]
        return old == new or self._typed(old) == self._typed(new)

    def has_type_of(self, recorded: JsonObject) -> bool:
        return recorded["schema"] == self.value["schema"]

    def result(self, items: Sequence[Item]) -> Any:
        sent = [item.json for item in items]
        return as_type(sent[0] if len(sent) == 1 else sent, self._data) if sent else None


def _renamed(recorded: JsonObject, asked: JsonObject) -> JsonObject:
    """Only a name that is gone gives way to a new one, and only in the same position."""
    pairs = [*zip(recorded, asked, strict=True)]
    if any(old != new and (old in asked or new in recorded) for old, new in pairs):
        raise ValueError("the parameters differ")
    return {new: recorded[old] for old, new in pairs}
