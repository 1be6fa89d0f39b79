"""The builder. Each method gives a new workflow, typed by what goes in and what comes out."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from datetime import datetime, timedelta
from inspect import iscoroutinefunction
from types import GenericAlias
from typing import Any, Generic, TypeAlias, TypeVar, TypeVarTuple, Union, cast, get_args, overload

from ..engine.errors import Refusal, errors_about
from ..engine.workflow import Node
from ..nodes.builtin.triggers import is_trigger
from ..nodes.builtin.triggers.timetable import cron
from ..nodes.sdk.errors import UnsupportedError
from ..nodes.sdk.functions import Function, function_of
from ..nodes.sdk.time_zones import checked_zone
from ..nodes.sdk.typed_values import as_json
from . import parts
from .definition import Definition
from .steps import at_least_one, millis

In = TypeVar("In", contravariant=True)
Out = TypeVar("Out", covariant=True)
T = TypeVar("T")
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
Ts = TypeVarTuple("Ts")

Call: TypeAlias = Callable[[T], Awaitable[A]] | Callable[[T], A]
Step: TypeAlias = "Call[T, A] | Workflow[T, A]"
Spread: TypeAlias = Callable[[*Ts], Awaitable[A]] | Callable[[*Ts], A] | Call[tuple[*Ts], A]
"""A tuple can be given to a function that has a parameter for each element."""
SpreadStep: TypeAlias = "Spread[*Ts, A] | Workflow[tuple[*Ts], A]"


class Workflow(Generic[In, Out]):
    """One value goes through it, and each step turns that value into the next.

    One without a name cannot be started, but can stand wherever a step can.
    """

    def __init__(
        self: "Workflow[T, T]",  # pyright: ignore[reportInvalidTypeVarUse]
        takes: type[T],
        name: str | None = None,
        *,
        cron: str | None = None,
        timezone: str | None = None,
    ) -> None:
        """With `cron`, it is also started at each tick of that, and given the tick's time."""
        if isinstance(takes, str) or name == "":
            raise Refusal('give the type of its input and a name: Workflow(Order, name="orders")')
        self._definition = Definition(name, takes, takes, cron, _zone_of(takes, cron, timezone))

    @property
    def name(self) -> str | None:
        return self._definition.name

    @overload
    def then(self, step: "Step[Out, A]") -> "Workflow[In, A]": ...
    @overload
    def then(self: "Workflow[T, tuple[*Ts]]", step: "SpreadStep[*Ts, A]") -> "Workflow[T, A]": ...
    def then(self, step: Any) -> "Workflow[Any, Any]":
        """The step's result becomes the value."""
        return self._with(*_part(step))

    @overload
    def attempt(
        self, step: Call[Out, A], on_error: "SpreadStep[Out, str, B]"
    ) -> "Workflow[In, A | B]": ...
    @overload
    def attempt(
        self: "Workflow[T, tuple[*Ts]]",
        step: Spread[*Ts, A],
        on_error: "SpreadStep[tuple[*Ts], str, B]",
    ) -> "Workflow[T, A | B]": ...
    def attempt(self, step: Any, on_error: Any) -> "Workflow[Any, Any]":
        """As `then`. If the function's last try fails, `on_error` gets `(value, error text)`."""
        if isinstance(step, Workflow):
            raise Refusal("attempt() takes one function, and not a workflow")
        function, (handler, handled) = _function(step), _part(on_error)
        return self._with(parts.Call(function, handler), _either(function.gives, handled))

    @overload
    def branch(
        self, condition: Call[Out, bool], then: "Step[Out, A]"
    ) -> "Workflow[In, A | Out]": ...
    @overload
    def branch(
        self, condition: Call[Out, bool], then: "Step[Out, A]", otherwise: "Step[Out, B]"
    ) -> "Workflow[In, A | B]": ...
    @overload
    def branch(
        self: "Workflow[T, tuple[*Ts]]", condition: Spread[*Ts, bool], then: "SpreadStep[*Ts, A]"
    ) -> "Workflow[T, A | tuple[*Ts]]": ...
    @overload
    def branch(
        self: "Workflow[T, tuple[*Ts]]",
        condition: Spread[*Ts, bool],
        then: "SpreadStep[*Ts, A]",
        otherwise: "SpreadStep[*Ts, B]",
    ) -> "Workflow[T, A | B]": ...
    def branch(self, condition: Any, then: Any, otherwise: Any = None) -> "Workflow[Any, Any]":
        """An `if`. Without `otherwise`, a value that fails the condition stays as it is."""
        unchanged = parts.Chain(), self._definition.gives
        (upper, one), (lower, other) = _part(then), _part(otherwise) if otherwise else unchanged
        return self._with(parts.Branch(_function(condition), upper, lower), _either(one, other))

    @overload
    def join(
        self, a: "Step[Out, A]", b: "Step[Out, B]", /, *, concurrency: int = 1
    ) -> "Workflow[In, tuple[A, B]]": ...
    @overload
    def join(
        self, a: "Step[Out, A]", b: "Step[Out, B]", c: "Step[Out, C]", /, *, concurrency: int = 1
    ) -> "Workflow[In, tuple[A, B, C]]": ...
    @overload
    def join(
        self,
        a: "Step[Out, A]",
        b: "Step[Out, B]",
        c: "Step[Out, C]",
        d: "Step[Out, D]",
        /,
        *,
        concurrency: int = 1,
    ) -> "Workflow[In, tuple[A, B, C, D]]": ...
    @overload
    def join(
        self, *steps: "Step[Out, A]", concurrency: int = 1
    ) -> "Workflow[In, tuple[A, ...]]": ...
    def join(self, *steps: Any, concurrency: int = 1) -> "Workflow[Any, Any]":
        """Gives the value to each step, `concurrency` at once, and makes a tuple of results."""
        if len(steps) < 2:
            raise Refusal("join() takes two steps or more")
        arms, types = zip(*map(_part, steps), strict=True)
        return self._with(
            parts.Join(arms, at_least_one("concurrency", concurrency)), GenericAlias(tuple, types)
        )

    def for_each(
        self: "Workflow[T, Sequence[A]]", step: "Step[A, B]", *, concurrency: int = 1
    ) -> "Workflow[T, list[B]]":
        """Gives each element to the step, `concurrency` at once, and lists the results."""
        body, element = _part(step)
        return self._with(
            parts.ForEach(body, at_least_one("concurrency", concurrency)),
            GenericAlias(list, element),
        )

    def repeat_while(
        self: "Workflow[T, A]", condition: Call[A, bool], step: "Step[A, A]"
    ) -> "Workflow[T, A]":
        """`while condition(value): value = step(value)`."""
        body, last = _part(step)
        loop = parts.While(_function(condition), body)
        return self._with(loop, _either(self._definition.gives, last))

    def sleep(self, length: timedelta) -> "Workflow[In, Out]":
        """Waits, through any restart."""
        return self._with(parts.Sleep(millis("the length", length)), self._definition.gives)

    @overload
    def wait_for(self, signal: str, data: type[A]) -> "Workflow[In, tuple[Out, A]]": ...
    @overload
    def wait_for(
        self, signal: str, data: type[A], *, timeout: timedelta
    ) -> "Workflow[In, tuple[Out, A | None]]": ...
    @overload
    def wait_for(
        self, signal: str, data: object, *, timeout: timedelta | None = None
    ) -> "Workflow[In, tuple[Out, Any]]":
        """For a union or a `Literal`, which a type checker does not take for a `type`."""

    def wait_for(
        self, signal: str, data: Any, *, timeout: timedelta | None = None
    ) -> "Workflow[Any, Any]":
        """Waits for `Runtime.signal`, and gives `(value, data)`. After `timeout`, data is None."""
        if not signal:
            raise Refusal("a signal needs a name")
        timeout_ms = None if timeout is None else millis("timeout", timeout)
        answer = data if timeout is None else _either(data, None)
        pair = GenericAlias(tuple, (self._definition.gives, answer))
        return self._with(parts.WaitFor(signal, data, timeout_ms), pair)

    def node(
        self,
        type: str,
        version: float,
        parameters: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        **fields: Any,
    ) -> "Workflow[In, list[Any]]":
        """Any other node. It takes an object or a list of them, and gives the list of its items.

        `fields` are further ones of a node in a workflow file, such as `credentials`.
        """
        if is_trigger(Node("", type)):
            raise Refusal(
                f"{type} is a trigger, and nothing would follow from it here. For a schedule, "
                'write Workflow(datetime, name=..., cron="0 3 * * *")'
            )
        with errors_about(f"the parameters of {type} are not JSON", ValueError):
            given, others = as_json([parameters or {}, fields | {"typeVersion": version}])
        node = parts.OtherNode(name or type.rpartition(".")[2], type, given, others)
        return self._as(self._definition.with_node(node))

    def to_json(self) -> dict[str, Any]:
        """As a workflow file."""
        return as_json(self._definition.document)

    def _with(self, part: parts.Part, gives: Any) -> "Workflow[Any, Any]":
        return self._as(self._definition.with_part(part, gives))

    def _as(self, definition: Definition) -> "Workflow[Any, Any]":
        longer = copy(self)
        longer._definition = definition
        return longer


def definition_of(workflow: Workflow[Any, Any]) -> Definition:
    if not isinstance(workflow, Workflow):  # pyright: ignore[reportUnnecessaryIsInstance]
        hint = ". Put @workflow on its `async def`" * iscoroutinefunction(workflow)
        raise Refusal(f"give the Workflow itself, not {workflow!r}{hint}")
    return workflow._definition  # pyright: ignore[reportPrivateUsage]


def with_part(workflow: Workflow[Any, Any], part: parts.Part, gives: Any) -> Workflow[Any, Any]:
    return workflow._with(part, gives)  # pyright: ignore[reportPrivateUsage]


def _part(step: Callable[..., Any] | Workflow[Any, Any]) -> tuple[parts.Part, Any]:
    """And the type of what it gives."""
    if isinstance(step, Workflow):
        definition = definition_of(cast(Workflow[Any, Any], step))
        return definition.chain, definition.gives
    function = _function(step)
    return parts.Call(function), function.gives


def _function(step: Callable[..., Any]) -> Function:
    function = function_of(step)
    if not function.takes:
        raise Refusal(
            f"{function.name} must take the workflow's value, and need no keyword argument"
        )
    return function


def _zone_of(takes: Any, expression: str | None, timezone: str | None) -> str | None:
    """Checks a schedule. Its zone is UTC by default, so that all processes agree on it."""
    if expression is None:
        return timezone and checked_zone(timezone)
    try:
        cron(expression)
    except UnsupportedError as error:
        raise Refusal(str(error)) from None
    if takes is not Any and datetime not in (takes, *get_args(takes)):
        raise Refusal("a workflow with cron is given the time of the tick, so it takes a datetime")
    return checked_zone(timezone or "UTC")


def _either(one: Any, other: Any) -> Any:
    return Any if Any in (one, other) else Union[one, other]  # noqa: UP007
