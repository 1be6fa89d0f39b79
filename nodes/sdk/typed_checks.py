"""Finds what a value would lose on its way through JSON, where a class's own code has a say."""

import math
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime, time
from enum import Enum
from functools import cached_property
from typing import Any, Self

import msgspec

from .typed_classes import Declared, class_of, declared_as, fields_of, is_secret, plain_class
from .typed_times import time_suffix
from .values import Value, is_array, is_object

SECRET = (
    "a secret would be readable in the database: "
    "pass its name instead, and look it up in the step that needs it"
)
NOT_FINITE = "NaN and infinity are not JSON compliant: use None or a Decimal"

IS_EXACT = ContextVar("is exact", default=True)
"""If false, an instance of a subclass may be read as the class that is declared."""

_CHANGED = (
    "it would not be read back as it is: give it a field of its exact type, "
    "which is not excluded and which no serializer, validator or `__post_init__` changes"
)
_PLAIN = (str, int, float)
_JSON_TYPES = (*_PLAIN, bool, type(None), list, dict)
_SEQUENCES, _SETS = (list, tuple, deque), (set, frozenset)
_ABSENT = object()


class UnstorableError(ValueError):
    """It learns the path to the field while it rises through the value."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.path = ""

    @classmethod
    def at(cls, key: object, error: ValueError) -> Self:
        found = error if isinstance(error, cls) else cls(str(error))
        is_name = isinstance(key, str) and key.isidentifier()
        found.path = (f".{key}" if is_name else f"[{key!r}]") + found.path
        return found

    def __str__(self) -> str:
        path = self.path if len(self.path) < 200 else self.path[:200] + "..."
        return f"{self.args[0]} - at `${path}`" if path else self.args[0]


def refuse_subclass(kind: type, declared: Declared) -> None:
    if IS_EXACT.get() and (base := declared.base_of(kind)):
        raise ValueError(
            f"`{kind.__name__}` would be read back as its base `{base.__name__}`: "
            f"name `{kind.__name__}` in the annotation"
        )


def set_order(member: Value) -> tuple[int, Any]:
    """A set's own order differs from one process to the next."""
    if isinstance(member, int | float):
        return 0, member
    return (1, member) if isinstance(member, str) else (2, msgspec.json.encode(member))


def mend_dump(value: Any, dumped: Any, outer: tuple[int, ...] = ()) -> Any:
    """Gives Pydantic's JSON for a value the zones of its times, and an order for its sets.

    It searches the whole value for secrets, even where a serializer has reshaped the JSON.
    """
    kind = class_of(value)
    if kind is str or kind is int or id(value) in outer:
        return dumped
    if is_secret(kind):
        raise ValueError(SECRET)
    if kind is float and not math.isfinite(value) and class_of(dumped) is not str:
        raise ValueError(NOT_FINITE)
    if isinstance(value, datetime | time):
        is_iso = str(dumped).startswith(value.replace(tzinfo=None).isoformat(timespec="seconds"))
        return value.isoformat() + suffix if (suffix := time_suffix(value)) and is_iso else dumped
    if fields_of(kind) is None and not issubclass(kind, (*_SEQUENCES, *_SETS, Mapping)):
        return dumped
    if getattr(class_of(value), "__pydantic_root_model__", False):
        return mend_dump(value.root, dumped, outer)
    outer = (*outer, id(value))
    for name, place, part in _dumped_parts(value, dumped):
        try:
            if place is _ABSENT:
                mend_dump(part, None, outer)
            else:
                dumped[place] = mend_dump(part, dumped[place], outer)
        except ValueError as error:
            raise UnstorableError.at(name, error) from None
    return sorted(dumped, key=set_order) if issubclass(kind, _SETS) and is_array(dumped) else dumped


def _dumped_parts(value: Any, dumped: Any) -> Iterable[tuple[object, Any, Any]]:
    """Each part's name, its place in the JSON if it has one, and the part itself."""
    kind = class_of(value)
    if fields_of(kind) is not None:
        described = getattr(kind, "__pydantic_fields__", {})
        for name, part in _fields(value).items():
            place = getattr(described.get(name), "serialization_alias", None) or name
            yield name, place if is_object(dumped) and place in dumped else _ABSENT, part
    elif issubclass(kind, Mapping):
        fits = is_object(dumped) and len(dumped) == len(value)
        places = list(dumped) if fits else [_ABSENT] * len(value)
        for place, (key, part) in zip(places, value.items(), strict=True):
            yield key, _ABSENT, key
            yield key, place, part
    elif issubclass(kind, _SEQUENCES + _SETS):
        fits = is_array(dumped) and len(dumped) == len(value)
        for position, part in enumerate(value):
            yield position, position if fits else _ABSENT, part


def _fields(value: Any) -> dict[str, Any]:
    names = fields_of(class_of(value)) or ()
    extra: dict[str, Any] = getattr(value, "__pydantic_extra__", None) or {}
    return {name: getattr(value, name, _ABSENT) for name in names} | extra


def _state(value: Any) -> dict[str, Any]:
    """Its fields and other attributes, except caches and private resources such as a lock."""
    kind, fields = class_of(value), _fields(value)
    private: dict[str, Any] = getattr(value, "__pydantic_private__", None) or {}
    state = getattr(value, "__dict__", {}) | private | fields
    return {
        name: each
        for name, each in state.items()
        if (name in fields and not name.startswith("_")) or _is_data(kind, name, each)
    }


def _is_data(owner: type, name: str, value: Any) -> bool:
    if name.startswith("__") or isinstance(getattr(owner, name, None), cached_property):
        return False
    return value is None or isinstance(value, Enum) or class_of(value).__eq__ is not object.__eq__


def refuse_changes(value: Any, back: Any, declared: Declared, outer: tuple[int, ...] = ()) -> None:
    """Raises `ValueError` unless what was read back is the value, as its annotation declares it."""
    kind, read_as = class_of(value), class_of(back)
    if (
        value is back
        or (kind is read_as and kind in _PLAIN and value == back)
        or id(value) in outer
    ):
        return
    if is_secret(read_as):
        raise ValueError(SECRET)
    if kind is not read_as:
        if declared.is_open and read_as in _JSON_TYPES and read_as is not type(None):
            return  # plain JSON was asked for
        is_converted = kind in _JSON_TYPES and read_as not in _JSON_TYPES and back is not _ABSENT
        if is_converted and kind not in declared.classes:
            return  # it was not of its declared type yet, which is common for a default
        if fields_of(kind) is not None:
            refuse_subclass(kind, declared)
    pairs: Iterable[tuple[object, Any, Any]]
    if fields_of(kind) is not None and plain_class(kind) is plain_class(read_as):
        declared, theirs = declared_as(declared.classes.get(kind, kind)), _state(back)
        pairs = [(name, each, theirs.get(name, _ABSENT)) for name, each in _state(value).items()]
    elif fields_of(read_as) is not None and declared.base_of(kind) is read_as:
        declared, own = declared_as(read_as), _fields(value)
        pairs = [(name, own.get(name, _ABSENT), each) for name, each in _fields(back).items()]
    elif _are_alike(value, back, Mapping):
        for key, their_key in zip(value, back, strict=True):
            refuse_changes(key, their_key, declared.key)
        pairs = zip(value, value.values(), back.values(), strict=True)
    elif _are_alike(value, back, _SEQUENCES):
        pairs = zip(range(len(value)), value, back, strict=True)
    elif _are_alike(value, back, _SETS):
        theirs = {each: each for each in back}
        pairs = [(0, each, theirs.get(each, _ABSENT)) for each in value]
    elif _are_equal(value, back):
        return
    else:
        raise ValueError(_CHANGED)
    outer = (*outer, id(value))
    for key, mine, read in pairs:
        try:
            refuse_changes(mine, read, declared.part(key), outer)
        except ValueError as error:
            raise UnstorableError.at(key, error) from None


def _are_alike(value: Any, back: Any, kinds: Any) -> bool:
    return isinstance(value, kinds) and isinstance(back, kinds) and len(value) == len(back)


def _are_equal(value: Any, back: Any) -> bool:
    if all(isinstance(each, datetime | time) for each in (value, back)):
        return (value.isoformat(), time_suffix(value)) == (back.isoformat(), time_suffix(back))
    with suppress(Exception):  # an array's `==` gives no truth value
        if value == back:
            return True
    if class_of(value) is not class_of(back):
        return False
    if class_of(value).__eq__ is object.__eq__ and hasattr(value, "__dict__"):
        return bool(value.__dict__ == back.__dict__)
    return repr(value) == repr(back)
