"""One of the application's functions: its options, and the types that it takes and gives."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

from ...engine.errors import Refusal, errors_about
from ...engine.workflow import Retry
from .typed_values import as_json, as_type
from .values import JsonObject, Value


class Rate(NamedTuple):
    starts: int
    period_ms: int


@dataclass(frozen=True)
class Options:
    """What `@step` says of a function."""

    name: str | None = None
    retry: Retry | None = None
    never_retry: tuple[type[BaseException], ...] = ()
    timeout_ms: int | None = None
    concurrency: int | None = None
    rate: Rate | None = None
    limit_key: Callable[..., object] | None = None


class Arguments(NamedTuple):
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


class Function:
    """The methods that convert values raise `ValueError`."""

    def __init__(self, name: str, call: Callable[..., Any], options: Options | None = None) -> None:
        self.name = name
        self.call = call
        self.options = options or Options()
        self.is_async = inspect.iscoroutinefunction(call)
        with errors_about(f"cannot read the signature of {name}", NameError, TypeError, ValueError):
            self._hints = get_type_hints(call, include_extras=True)
            self._signature = inspect.signature(call)
        self.gives: Any = self._hints.get("return", Any)

    def __reduce__(self) -> tuple[Any, ...]:
        """For another process, which imports the function, and finds its options with it."""
        return function_of, (self.call,)

    @property
    def exported(self) -> object:
        """What its module has under the function's name."""
        return self.call

    def mentions(self) -> list[object]:
        """The values that its code names, if it may start workflows as children."""
        return []

    # Called with the one value of a built workflow, or of an item

    @cached_property
    def takes(self) -> tuple[Any, ...]:
        """The types of the parameters that are given the value."""
        parameters = self._value_parameters()
        positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        if any(p.kind is p.KEYWORD_ONLY and p.default is p.empty for p in parameters):
            raise Refusal(
                f"{self.name} must take the workflow's value, and need no keyword argument"
            )
        given = [p for p in positional if p.default is p.empty] or positional[:1]
        return tuple(self._hints.get(each.name, Any) for each in given)

    def _value_parameters(self) -> list[inspect.Parameter]:
        return list(self._signature.parameters.values())

    @property
    def value_type(self) -> Any:
        """A function with several required parameters is given the elements of a tuple."""
        return tuple[self.takes] if self.takes[1:] else (*self.takes, Any)[0]

    @property
    def default(self) -> object:
        """That of the one parameter that is given the value, or else `Parameter.empty`."""
        return self._value_parameters()[0].default if self.takes else inspect.Parameter.empty

    def spread(self, value: Value) -> Arguments:
        takes = self.takes
        try:
            if len(takes) > 1:
                return Arguments(as_type(value, tuple[takes]), {})
            return Arguments([as_type(value, kind) for kind in takes], {})
        except ValueError as error:
            names = ", ".join(each.name for each in self._value_parameters()[: len(takes)])
            raise ValueError(f"{names}: {error}") from None

    def stored_result(self, value: object, *, is_exact: bool) -> Value:
        """It is exact if it will be read as `gives`. In a built workflow it is not, since each
        function reads the value by the annotation of its own parameter."""
        problem = "cannot be stored"
        try:
            stored = as_json(value, self.gives, is_exact=is_exact)
            if is_exact and self.gives is not Any:
                problem = "does not fit its annotation"
                as_type(stored, self.gives)
        except ValueError as error:
            raise ValueError(f"What {self.name} returned {problem}: {error}") from None
        return stored

    # Called by a body, with any arguments

    def by_name(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> JsonObject:
        """The arguments as they are stored. Raises `TypeError` as the call itself would."""
        if not kwargs and self._plain_names is not None and len(args) == len(self._plain_names):
            given = zip(self._plain_names, args, strict=False)
        else:
            try:
                given = self._signature.bind(*args, **kwargs).arguments.items()
            except TypeError as error:
                raise TypeError(f"{self.name}(): {error}") from None
        return self._converted(as_json, given)

    def arguments(self, by_name: JsonObject) -> Arguments:
        typed = self._converted(as_type, by_name.items())
        if self._plain_names is not None and len(typed) == len(self._plain_names):
            return Arguments([typed[name] for name in self._plain_names], {})
        bound = inspect.BoundArguments(self._signature, typed)  # pyright: ignore[reportArgumentType]
        return Arguments(bound.args, bound.kwargs)

    @cached_property
    def _plain_names(self) -> list[str] | None:
        """If all its parameters can be given by position. Binding costs more than the rest."""
        parameters = self._signature.parameters.values()
        is_plain = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters)
        return [each.name for each in parameters] if is_plain else None

    @cached_property
    def _types(self) -> dict[str, Any]:
        types: dict[str, Any] = {}
        for name, parameter in self._signature.parameters.items():
            types[name] = kind = self._hints.get(name, Any)
            if parameter.kind is parameter.VAR_POSITIONAL:
                types[name] = tuple[kind, ...]
            elif parameter.kind is parameter.VAR_KEYWORD:
                types[name] = dict[str, kind]
        return types

    def _converted(
        self, convert: Callable[[Any, Any], Any], given: Iterable[tuple[str, Any]]
    ) -> dict[str, Any]:
        converted: dict[str, Any] = {}
        for name, value in given:
            try:
                converted[name] = convert(value, self._types[name])
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return converted


Invoke = Callable[[Callable[..., Any]], Awaitable[Value]]
Interceptor = Callable[[Function, Invoke], Awaitable[Value]]
"""For an application's tests. It stands around each call, and chooses the code that is called."""

MARK = "__stepfold_step__"
"""The attribute in which `@step` leaves a function's options."""


def name_of(call: Callable[..., Any]) -> str:
    if not callable(call):
        raise Refusal(f"a step is a function or a workflow, and {call!r} is neither")
    name = getattr(call, MARK, Options()).name or getattr(call, "__name__", "<lambda>")
    if name == "<lambda>":
        raise Refusal(
            "a run knows its functions by name after a restart, so a step cannot be a lambda "
            "or a partial. Define it with `def`"
        )
    return name


def function_of(call: Callable[..., Any]) -> Function:
    return Function(name_of(call), call, getattr(call, MARK, None))
