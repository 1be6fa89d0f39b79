"""The kinds of step that a body can ask for."""

import asyncio
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any

from .....engine.data import Millis
from .....engine.events import RequestKind
from .....engine.workflow import Retry
from ....sdk.errors import Failure, MisfitError, NodeError, UnavailableError
from ....sdk.functions import Arguments, Function
from ....sdk.host import Host
from ....sdk.items import Item
from ....sdk.moments import LATEST_WAKE
from ....sdk.step_host import Callee
from ....sdk.typed_values import as_type, schema_of
from ....sdk.values import JsonObject, Value
from .. import needed_workflow
from ..control import data_in
from ..fitting import arguments_for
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
    missing: str
    """Names the body's code, for a run that is held."""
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

    def check(self) -> None:
        """Whether its value fits the type that is to take it."""

    def check_known(self, host: Host) -> None:
        """Raises `UnavailableError` if this process cannot carry it out."""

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
        return self._function.arguments(old) == self._function.arguments(self.value)

    def check(self) -> None:
        self._checked = self._function.arguments(self.value)

    def work(self, host: Host) -> Awaitable[Value]:
        return call_function(host, 0, self._function, None, self._fresh_arguments, is_exact=True)

    def _fresh_arguments(self) -> Arguments:
        """Each try gets its own, since a function may change them."""
        checked, self._checked = self._checked, None
        try:
            return checked or self._function.arguments(self.value)
        except ValueError as error:  # they did fit, or the step would not be in the log
            why = f"The arguments of {self.name} do not fit its parameters: {error}"
            raise MisfitError(self.missing, why, found=self.name) from None

    def result(self, items: Sequence[Item]) -> Any:
        return as_type(items[0].json, self._function.gives)


class ValueAsk(Ask):
    """A call with the one value of a built workflow, which stays JSON."""

    kind = "function"

    def __init__(
        self, function: Function, value: Value, retry: Retry | None, schema: JsonObject | None
    ) -> None:
        super().__init__(function.name, value)
        self._function, self.retry, self._schema = function, retry, schema

    def is_like(self, recorded: Value) -> bool:
        return False

    def result(self, items: Sequence[Item]) -> Value:
        return items[0].json

    def work(self, host: Host) -> Awaitable[Value]:
        arguments = partial(arguments_for, host.run, self._function, self.value, self._schema)
        return call_function(host, 0, self._function, None, arguments)


class ChildAsk(Ask):
    kind = "child"

    def __init__(
        self, workflow: str, value: Value, takes: Any, gives: Any, *, is_checked: bool
    ) -> None:
        """`is_checked` says whether the child itself makes sure that its result fits."""
        super().__init__(workflow, value)
        self._workflow, self._gives, self._is_checked = workflow, gives, is_checked
        self._typed = partial(as_type, kind=takes)

    def is_like(self, recorded: Value) -> bool:
        return self._typed(recorded) == self._typed(self.value)

    def check(self) -> None:
        self._typed(self.value)

    async def work(self, host: Host) -> Value:
        self.check_known(host)
        callee = Callee(self._workflow, is_of_app=True)
        outputs = await host.step.call_workflow(0, callee, [Item(self.value)])
        value = next((items[0].json for items in outputs if items), None)
        try:
            if not self._is_checked:
                as_type(value, self._gives)
        except ValueError as error:
            raise NodeError(f"What {self.name} returned does not fit its type: {error}") from None
        return value

    def result(self, items: Sequence[Item]) -> Any:
        return as_type(items[0].json, self._gives)

    def check_known(self, host: Host) -> None:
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
        return as_type(data_in(items), self._data) if items else None


class ValueSignalAsk(SignalAsk):
    """A wait of a built workflow, whose data stays JSON."""

    def __init__(
        self, signal: str, timeout_ms: int | None, about: Value, schema: JsonObject
    ) -> None:
        super().__init__(signal, Any, timeout_ms, about)
        self.value["schema"] = schema

    def result(self, items: Sequence[Item]) -> Value:
        return data_in(items)


def _renamed(recorded: JsonObject, asked: JsonObject) -> JsonObject:
    """Only a name that is gone gives way to a new one, and only in the same position."""
    pairs = [*zip(recorded, asked, strict=True)]
    if any(old != new and (old in asked or new in recorded) for old, new in pairs):
        raise ValueError("the parameters differ")
    return {new: recorded[old] for old, new in pairs}
