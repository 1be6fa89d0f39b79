"""A node's parameters as typed structs, with their expressions evaluated for each item.

A node declares the parameters that it reads as a `Fields` struct, and only those are evaluated.
A field's type says how its value is converted, from the file or from an expression:

    str, bool, int, float    as JavaScript would; a missing value is "" as text
    Literal[...]             one of the choices; another one in the file is refused
    Fields, list[...]        field by field, element by element
    Annotated[X, Inside(k)]  as X, from an object that has it under the key k
    X | None                 None for a missing value
    Value                    not at all, with any expressions inside it evaluated
    Verbatim                 not at all, and never evaluated

Files keep the values of parameters that the editor no longer shows, and those count for nothing.
So a field that is shown only for some choices says which, as in `Annotated[X, When(mode="raw")]`.
"""

import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    TypeVar,
    get_args,
    get_origin,
)

from msgspec import Struct, structs

from ..expressions import Template, evaluate
from .context import Context
from .errors import NodeError, UnsupportedError
from .values import (
    JsonObject,
    Value,
    is_array,
    is_expression,
    is_nullish,
    is_object,
    is_truthy,
    to_number,
    to_text,
)

Verbatim = Annotated[Any, "verbatim"]
_NOT_FIXED = "an expression stands where only a fixed value can"


class Inside(NamedTuple):
    """n8n wraps a list or a group of fields in an object with one key, as in `{"values": []}`."""

    key: str


class When:
    """A case in which a field is shown: each of those other fields has that value, or one of them.

    A field may have several cases. In none of them, it has its default, and is not evaluated. If a
    choice is an expression, the field is evaluated, but its error counts only in one of its cases.
    """

    def __init__(self, **choices: "str | bool | tuple[str, ...] | Except") -> None:
        self.choices: dict[str, Container[Value]] = {
            name: (each,) if isinstance(each, str | bool) else each
            for name, each in choices.items()
        }

    def allows(self, name: str, value: Value) -> bool:
        return type(value) is _Pending or value in self.choices[name]


class Except:
    """For `When`: any value but those."""

    def __init__(self, *values: str) -> None:
        self._values = values

    def __contains__(self, value: Value) -> bool:
        return value not in self._values


class Fields(Struct, frozen=True, rename="camel", gc=False):
    """Parameters by name. Every field has a default: n8n leaves defaults out of its files."""


class Options(Fields, frozen=True):
    """Parameters among which an unknown one is refused, since it could change the result."""

    ignored: ClassVar[frozenset[str]] = frozenset()
    """Those that are known to change nothing."""


F = TypeVar("F")
Row = Sequence[Value]
"""The value of each of a node's expressions for one item, or the `NodeError` that it gave."""


class Parameters(Generic[F]):
    """Checks and converts once what is fixed in the file; the rest is done for each item.

    The `shape` is a `Fields` struct, or for one value by itself, any type that a field may have.
    """

    def __init__(self, shape: type[F] | Any, raw: Value) -> None:
        self.raw = raw
        self._shape = shape
        self._templates: list[Template] = []
        self._plan = _Planner(self._templates).plan(shape, raw, "")

    async def for_items(
        self,
        context: Context,
        indexes: Sequence[int],
        variables: Mapping[str, Value] | None = None,
    ) -> Callable[[int], F]:
        """Evaluates for all those items at once. Asking for one that failed raises its error."""
        plan = self._plan
        if not self._templates:
            return lambda _: _fill(plan, ())
        rows = await evaluate(context, self._templates, indexes, variables)
        is_all = indexes == range(len(rows))
        by_index = rows if is_all else dict(zip(indexes, rows, strict=True))
        fill = plan.fill
        return lambda index: fill(by_index[index])

    async def for_item(
        self, context: Context, index: int = 0, variables: Mapping[str, Value] | None = None
    ) -> F:
        return (await self.for_items(context, [index], variables))(index)

    def defaults(self) -> JsonObject:
        """Those of the fields that are shown, as a file would write them."""
        fields = _fields(self._shape)
        given = {field.name: self.raw.get(key, field.default) for key, field in fields.items()}
        defaults: JsonObject = {}
        for name, field in fields.items():
            if not field.is_shown(given.__getitem__):
                continue
            if isinstance(field.default, Fields) or _is_wrapped(field.type):
                defaults[name] = {}
            elif isinstance(field.default, str | int | float):
                defaults[name] = field.default
        return defaults

    @property
    def sources(self) -> list[str]:
        """The text of each of its expressions."""
        return [template.source for template in self._templates]

    @property
    def is_fixed(self) -> bool:
        return not self._templates

    def fixed(self) -> F:
        """For parameters that must be known before the run."""
        if self._templates:
            raise UnsupportedError(_NOT_FIXED)
        try:
            return _fill(self._plan, ())
        except NodeError as error:
            raise UnsupportedError(error.message) from None


def fixed_choice(raw: JsonObject, name: str, default: str, choices: Iterable[str]) -> str:
    """A parameter that says what the node does, and so must be known before the run."""
    given = raw.get(name, default)
    if is_expression(given):
        raise UnsupportedError(_NOT_FIXED)
    return _EVALUATED.choice((default, *choices), given, name)


def fields_from(shape: type[F], value: Value) -> F:
    """Converts data, in which text is never an expression."""
    try:
        return _fill(_EVALUATED.plan(shape, value, ""), ())
    except UnsupportedError as error:
        raise NodeError(str(error)) from None


class _Pending:
    """A part of a plan that is known only once the item is."""

    __slots__ = ("fill",)

    def __init__(self, fill: Callable[[Row], Any]) -> None:
        self.fill = fill


def _fill(plan: Any, row: Row) -> Any:
    return plan.fill(row) if type(plan) is _Pending else plan


def _assemble(parts: dict[str, Any] | list[Any], shape: type[Fields] | None = None) -> Any:
    """The plan of an object, of a list, or of a struct whose fields are listed in order."""
    places = parts.items() if isinstance(parts, dict) else enumerate(parts)
    pending = [(place, part.fill) for place, part in places if type(part) is _Pending]

    def fill(row: Row) -> Any:
        values: Any = parts.copy()
        for place, fill_part in pending:
            values[place] = fill_part(row)
        return shape(*values) if shape else values

    return _Pending(fill) if pending else fill(())


def _failing(message: str) -> _Pending:
    """A bad value fails the node when it is read, as in n8n, and not the whole file."""

    def fail(_: Row) -> None:
        raise NodeError(message)

    return _Pending(fail)


class _Field(NamedTuple):
    name: str
    type: Any
    default: Any
    cases: list[When]

    def is_shown(self, choice: Callable[[str], Value]) -> bool:
        return not self.cases or any(
            all(case.allows(name, choice(name)) for name in case.choices) for case in self.cases
        )


@cache
def _fields(shape: type[Fields]) -> dict[str, _Field]:
    fields: dict[str, _Field] = {}
    for field in structs.fields(shape):
        kind = field.type
        bare, *notes = get_args(kind) if get_origin(kind) is Annotated else [kind]
        if cases := [note for note in notes if isinstance(note, When)]:
            kind = bare if notes[0] in cases else Annotated[bare, notes[0]]
        fields[field.encode_name] = _Field(field.name, kind, field.default, cases)
    return fields


def _is_wrapped(kind: Any) -> bool:
    return get_origin(kind) is Annotated and kind is not Verbatim


class _Planner:
    """Turns a raw value into a plan. With no list of templates, text is never an expression."""

    def __init__(self, templates: list[Template] | None) -> None:
        self._templates = templates

    def plan(self, kind: Any, raw: Value, path: str) -> Any:
        if kind is Verbatim:
            return raw
        if self._templates is not None and is_expression(raw):
            self._templates.append(Template(raw[1:]))
            return self._expression(kind, len(self._templates) - 1, path)
        if kind is Any:
            return self._anything(raw, path)
        if kind is str:
            return "" if is_nullish(raw) else to_text(raw)
        if kind is bool:
            return is_truthy(raw)
        if kind is int or kind is float:
            return self._number(kind, raw, path)
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Literal:
            return self.choice(arguments, raw, path)
        if origin is Annotated:
            return self._unwrapped(arguments[0], arguments[1].key, raw, path)
        if origin is list:
            return self._list(arguments[0], raw, path)
        if type(None) in arguments:
            return None if is_nullish(raw) else self.plan(arguments[0], raw, path)
        return self._struct(kind, raw, path)

    def _expression(self, kind: Any, column: int, path: str) -> _Pending:
        def fill(row: Row) -> Any:
            value = row[column]
            if isinstance(value, NodeError):
                raise value
            if kind is Any or (kind is str and type(value) is str):
                return value
            try:
                return _fill(_EVALUATED.plan(kind, value, path), row)
            except UnsupportedError as error:
                raise NodeError(str(error)) from None

        return _Pending(fill)

    def _anything(self, raw: Value, path: str) -> Any:
        if is_object(raw):
            return _assemble({key: self.plan(Any, each, path) for key, each in raw.items()})
        return self._list(Any, raw, path) if is_array(raw) else raw

    def _number(self, kind: type, raw: Value, path: str) -> Any:
        number = to_number(raw)
        if not math.isfinite(number):
            return _failing(f"The parameter {path} must be a number, not {to_text(raw)!r}")
        return int(number) if kind is int else number

    def choice(self, choices: tuple[Any, ...], raw: Value, path: str) -> Any:
        if raw not in choices:
            raise UnsupportedError(f"{path} {to_text(raw)!r} is not supported")
        return raw

    def _list(self, element: Any, raw: Value, path: str) -> Any:
        if not is_array(raw):
            return _failing(f"The parameter {path} must be a list")
        return _assemble([self.plan(element, each, f"{path}[{at}]") for at, each in enumerate(raw)])

    def _unwrapped(self, kind: Any, key: str, raw: Value, path: str) -> Any:
        if raw and not is_object(raw):
            return _failing(f"The parameter {path} must be an object")
        missing: Value = [] if get_origin(kind) is list else None
        return self.plan(kind, raw.get(key, missing) if raw else missing, f"{path}.{key}")

    def _struct(self, shape: type[Fields], raw: Value, path: str) -> Any:
        if not is_object(raw):
            return _failing(f"The parameter {path} must be an object") if raw else shape()
        fields = _fields(shape)
        parts, prefix = structs.asdict(shape()), f"{path}." if path else ""
        unplanned = {fields[key].name: key for key in raw if key in fields}

        def planned(name: str) -> Any:
            if (key := unplanned.pop(name, None)) is not None:
                parts[name] = self._field(fields[key], planned, raw[key], prefix + key)
            return parts[name]

        # Expressions draw their random numbers in this order. With another one, a crashed run
        # would no longer ask for the calls that it has recorded.
        for key in raw:
            if key in fields:
                planned(fields[key].name)
            elif issubclass(shape, Options) and key not in shape.ignored:
                raise UnsupportedError(f"the option {prefix}{key} is not supported")
        return _assemble([*parts.values()], shape)

    def _field(self, field: _Field, planned: Callable[[str], Any], raw: Value, path: str) -> Any:
        """`planned` gives the plan of a field of the same struct, and this one's default."""
        if not field.cases:
            return self.plan(field.type, raw, path)
        default = planned(field.name)
        choices = {name: planned(name) for case in field.cases for name in case.choices}

        def fill(row: Row) -> Any:
            try:
                return plan.fill(row)
            except NodeError:
                if field.is_shown(lambda name: _fill(choices[name], row)):
                    raise
                return default

        if not field.is_shown(choices.__getitem__):
            return default
        plan = self.plan(field.type, raw, path)
        return _Pending(fill) if type(plan) is _Pending else plan


_EVALUATED = _Planner(None)
