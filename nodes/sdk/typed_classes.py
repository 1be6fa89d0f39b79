"""What an annotation declares, and which fields a class has.

Pydantic and attrs are known by their attributes, so that they need not be installed.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

CACHED_TYPES = 1024

T = TypeVar("T")

class_of: Callable[[Any], Any] = type
"""`type`, for values of which the type checker knows nothing."""


@lru_cache(CACHED_TYPES)
def fields_of(kind: Any) -> tuple[str, ...] | None:
    """None unless it is a dataclass, an attrs class, a msgspec struct or a Pydantic model."""
    if is_model(kind):
        return tuple(getattr(kind, "model_fields", ()))
    if dataclasses.is_dataclass(kind):
        return tuple(each.name for each in dataclasses.fields(kind))
    if hasattr(kind, "__attrs_attrs__"):
        return tuple(each.name for each in kind.__attrs_attrs__)
    return getattr(kind, "__struct_fields__", None)


def is_model(kind: Any) -> bool:
    return hasattr(kind, "model_dump")


@lru_cache(CACHED_TYPES)
def is_secret(kind: Any) -> bool:
    return hasattr(kind, "get_secret_value")


@lru_cache(CACHED_TYPES)
def plain_class(kind: Any) -> Any:
    """Pydantic makes a subclass for `Page[int]`, which is still a `Page`."""
    return getattr(kind, "__pydantic_generic_metadata__", {}).get("origin") or kind


class Declared:
    """An annotation, which says what a value will be read as."""

    def __init__(self, hint: Any) -> None:
        self.classes: dict[Any, Any] = {get_origin(each) or each: each for each in _members(hint)}
        """Each class that it allows, and that class with its type arguments."""
        self.is_open = Any in self.classes or object in self.classes
        """Whether the value is read as plain JSON."""

    def part(self, key: object) -> "Declared":
        """For a field's name, a dict's key or a position."""
        named, others = self._parts
        return named.get(key, others)

    @cached_property
    def key(self) -> "Declared":
        """For the keys of a dict."""
        return _one_of([get_args(each)[0] for each in self.classes.values() if _is_mapping(each)])

    def base_of(self, kind: type) -> type | None:
        """The declared class that an instance of a subclass would be read as."""
        if self.is_open or plain_class(kind) in map(plain_class, self.classes):
            return None
        bases = (each for each in kind.__mro__ if each in self.classes)
        return next((each for each in bases if fields_of(each) is not None), None)

    @cached_property
    def _parts(self) -> tuple[dict[object, "Declared"], "Declared"]:
        named: dict[object, list[Any]] = {}
        others: list[Any] = []
        for kind, hint in self.classes.items():
            args = get_args(hint)
            if kind is tuple and ... not in args:
                parts = dict(enumerate(args))
            elif not (parts := _field_hints(kind, args)) and args:
                others.append(args[-1] if _is_mapping(hint) else args[0])
            for key, each in parts.items():
                named.setdefault(key, []).append(each)
        return {key: _one_of(each + others) for key, each in named.items()}, _one_of(others)


def cached_by_annotation(work: Callable[[Any], T]) -> Callable[[Any], T]:
    cached = lru_cache(CACHED_TYPES)(work)

    def result_for(hint: Any) -> T:
        try:
            return cached(hint)
        except TypeError:  # `Annotated` may hold something that has no hash
            return work(hint)

    return result_for


declared_as = cached_by_annotation(Declared)


def _one_of(hints: list[Any]) -> Declared:
    return declared_as(tuple(hints) or Any)


def _members(hint: Any) -> Iterator[Any]:
    """A tuple of annotations stands for their union."""
    origin, args = get_origin(hint), get_args(hint)
    if class_of(hint) is tuple or origin in (Union, UnionType):
        for each in args or hint:
            yield from _members(each)
    elif origin is Annotated:
        yield from _members(args[0])
    elif isinstance(hint, TypeVar):
        yield from _members(hint.__bound__ or Any)
    elif inner := getattr(hint, "__supertype__", None) or getattr(hint, "__value__", None):
        yield from _members(inner)  # of a `NewType`, or of a `type` statement
    else:
        yield hint if isinstance(origin or hint, type) or origin else Any


def _is_mapping(hint: Any) -> bool:
    origin = get_origin(hint)
    return isinstance(origin, type) and issubclass(origin, Mapping) and len(get_args(hint)) == 2


def _field_hints(kind: Any, args: tuple[Any, ...]) -> dict[Any, Any]:
    """Also of a `TypedDict`, and by position of a `NamedTuple`."""
    with suppress(Exception):  # an annotation may name something that is not defined at run time
        if is_model(kind):
            return {name: each.annotation for name, each in kind.model_fields.items()}
        given = dict(zip(getattr(kind, "__parameters__", ()), args, strict=False))
        hints = {name: _filled(each, given) for name, each in get_type_hints(kind).items()}
        return dict(enumerate(hints.values())) if issubclass(kind, tuple) else hints
    return {}


def _filled(hint: Any, given: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return given.get(hint, hint)
    if given and get_origin(hint) and (variables := getattr(hint, "__parameters__", ())):
        return hint[tuple(given.get(each, each) for each in variables)]
    return hint
