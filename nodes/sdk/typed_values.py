"""Between Python's values and the JSON that the log keeps. Both ways raise `ValueError`.

A value arrives as it was, or it is refused with the path to the field. Where no type is declared,
it arrives as plain JSON.

msgspec reads the values. It does not write them, because it would silently drop a time's zone,
merge keys that have the same text, and leave a set in an order that differs between processes.
Where a class's own code takes part in reading or writing, the value is read back and compared.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from types import UnionType
from typing import Any, Union, get_args, get_origin
from uuid import UUID

import msgspec
from msgspec import UNSET
from msgspec.inspect import type_info

from .json_input import MAX_DEPTH
from .typed_checks import (
    IS_EXACT,
    NOT_FINITE,
    SECRET,
    UnstorableError,
    mend_dump,
    refuse_changes,
    refuse_subclass,
    set_order,
)
from .typed_classes import (
    CACHED_TYPES,
    Declared,
    cached_by_annotation,
    class_of,
    declared_as,
    fields_of,
    is_model,
    is_secret,
)
from .typed_schema import schema_of
from .typed_times import MARK, ForModel, has_zones, time_from, time_text, with_times, without_zones
from .values import JsonObject, Value, is_array, is_object

__all__ = ["as_json", "as_type", "schema_of"]

MAX_DIGITS = 4000
"""Python and msgspec read no integer of more than 4,300 digits."""

_HIGHEST = 10**MAX_DIGITS
_LOWEST = -_HIGHEST
_SCALARS = frozenset({str, int, float, bool, type(None)})
_ANY = declared_as(Any)
_TOO_DEEP = f"it contains itself, or is nested deeper than the limit of {MAX_DEPTH} levels"
_encode = msgspec.json.encode
_type_info = cached_by_annotation(type_info)

_Writer = Callable[[Any, Declared, int], Value]
"""Takes a value, what it is declared as, and the number of lists and objects around it."""


def as_json(value: object, kind: Any = Any, *, is_exact: bool = True) -> Value:
    """A fresh copy. `kind` is the type that it will be read as.

    A subclass of a declared class is refused, unless `is_exact` is false.
    """
    token = IS_EXACT.set(is_exact)
    try:
        return _writer(type(value))(value, _ANY if kind is Any else declared_as(kind), 0)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    finally:
        IS_EXACT.reset(token)


def as_type(value: Value, kind: Any) -> Any:
    """The result shares nothing with the value."""
    if type(value) not in _SCALARS:
        value = msgspec.to_builtins(value)  # `convert` copies nothing that is declared as `Any`
    is_zoned = has_zones(value)
    if kind is Any or kind is type(value):
        return without_zones(value) if is_zoned else value
    try:
        try:
            if not is_zoned:
                return msgspec.convert(value, kind, str_keys=True, dec_hook=_to_model)
        except msgspec.ValidationError as error:
            if "RFC3339" not in str(error):  # a sender may have named a zone
                raise
        timed = without_zones(with_times(value, _type_info(kind)))
        return msgspec.convert(timed, kind, str_keys=True, dec_hook=_to_model)
    except (msgspec.ValidationError, NameError) as error:
        raise ValueError(str(error)) from None
    except TypeError as error:  # msgspec takes no union of several classes
        origin, parts = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return _as_one_of(value, parts)
        if origin is list and is_array(value):
            return [as_type(each, parts[0]) for each in value]
        if origin is tuple and is_array(value) and ... not in parts:
            return tuple(as_type(*each) for each in zip(value, parts, strict=True))
        raise ValueError(str(error)) from None


def _as_one_of(value: Value, kinds: tuple[Any, ...]) -> Any:
    fitting: list[Any] = []
    best: list[Any] = []
    for kind in kinds:
        with suppress(ValueError):
            fitting.append(typed := as_type(value, kind))
            if as_json(typed) == value:
                best.append(typed)
    best = best or fitting
    if best and all(each == best[0] for each in best):
        return best[0]
    names = " | ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
    if best:
        raise ValueError(f"it fits several of `{names}`: give them a field that tells them apart")
    raise ValueError(f"it fits none of `{names}`")


def _to_model(kind: Any, value: Value) -> Any:
    """msgspec refuses what is returned, unless it is of that kind."""
    if not hasattr(kind, "model_validate_json"):
        return value
    value = value.value if isinstance(value, ForModel) else value
    try:
        model = kind.model_validate_json(text := _encode(value))
    except ValueError as error:
        # Pydantic reads no zone from text. Its complaints tell which texts were meant as times.
        inputs = (each["input"] for each in getattr(error, "errors", list[Any])())
        if not (times := {each: read for each in inputs if (read := time_from(each)) is not each}):
            raise
        return kind.model_validate(without_zones(_replaced(value, times)), strict=False)
    return kind.model_validate_json(_encode(without_zones(value))) if MARK in text else model


def _replaced(value: Value, texts: dict[str, Any]) -> Any:
    if is_object(value):
        return {key: _replaced(each, texts) for key, each in value.items()}
    if is_array(value):
        return [_replaced(each, texts) for each in value]
    return texts.get(value, value)


@lru_cache(CACHED_TYPES)
def _writer(kind: Any) -> _Writer:
    if kind in _SCALARS:
        return _write_scalar
    if kind in (datetime, time):
        return lambda value, _, __: time_text(value)
    if kind in (date, timedelta, Decimal, bytes, bytearray, memoryview) or issubclass(kind, UUID):
        return lambda value, _, __: msgspec.to_builtins(value)
    if is_secret(kind):
        raise ValueError(SECRET)
    if issubclass(kind, Enum):
        return lambda value, _, depth: _writer(class_of(value.value))(value.value, _ANY, depth)
    if is_model(kind):
        return _write_model
    if (names := fields_of(kind)) is not None:
        return _class_writer(kind, names)
    if issubclass(kind, dict):
        return _write_dict
    if issubclass(kind, list | tuple):
        return _write_list
    if issubclass(kind, set | frozenset):
        return _write_set
    raise ValueError(f"`{kind.__name__}` has no form in JSON: convert it to a type that has one")


def _write_scalar(value: Any, _declared: Declared, _depth: int) -> Value:
    kind = class_of(value)
    if kind is str and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("the text has half of a surrogate pair: use bytes") from None
    elif kind is float and not math.isfinite(value):
        raise ValueError(NOT_FINITE)
    elif kind is int and not _LOWEST < value < _HIGHEST:
        raise ValueError(f"the integer has more than {MAX_DIGITS} digits: use a Decimal")
    return value


def _write_parts(
    copy: Any, parts: Iterable[tuple[Any, Any]], declared: Declared, depth: int
) -> Any:
    """Replaces each part of a shallow copy that is not JSON yet, or that must be copied in turn."""
    if depth >= MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    for key, each in parts:
        kind = class_of(each)
        # Most values are of these kinds, and a call for each would double the time.
        if kind is str:
            if each.isascii():
                continue
        elif kind is int:
            if _LOWEST < each < _HIGHEST:
                continue
        elif kind is bool or each is None or (kind is float and math.isfinite(each)):
            continue
        try:
            part = _ANY if declared is _ANY else declared.part(key)
            copy[key] = _writer(kind)(each, part, depth + 1)
        except ValueError as error:
            raise UnstorableError.at(key, error) from None
    return copy


def _write_list(value: Any, declared: Declared, depth: int) -> list[Value]:
    copy = list(value)
    return _write_parts(copy, enumerate(copy), declared, depth)


def _write_set(value: Any, declared: Declared, depth: int) -> list[Value]:
    return sorted(_write_list(value, declared, depth), key=set_order)


def _write_dict(value: Any, declared: Declared, depth: int) -> JsonObject:
    copy = _write_parts(dict(value), value.items(), declared, depth)
    for key in copy:
        if type(key) is not str or not key.isascii():
            return _with_text_keys(copy, declared.key)
    return copy


def _with_text_keys(value: dict[Any, Value], declared: Declared) -> JsonObject:
    written: JsonObject = {}
    for key, each in value.items():
        try:
            text = _key_text(key, declared)
            if text in written:
                raise ValueError("two keys have the same text in JSON: use keys of one type")
        except ValueError as error:
            raise UnstorableError.at(key, error) from None
        written[text] = each
    return written


def _key_text(key: Any, declared: Declared) -> str:
    if isinstance(key, str):
        key = str.__str__(key)
    elif str in declared.classes and len(declared.classes) > 1:
        raise ValueError("the key would be read back as text: use keys of one type")
    written = as_json(key) if type(key) is not float else key
    if type(written) not in (str, int, float):
        raise ValueError(f"`{type(key).__name__}` cannot be a key in JSON: use text or a number")
    return next(iter(msgspec.to_builtins({written: None}, str_keys=True)))


def _class_writer(kind: Any, fields: tuple[str, ...]) -> _Writer:
    """For a dataclass, an attrs class or a struct, in the form that msgspec reads."""
    is_attrs, is_struct = hasattr(kind, "__attrs_attrs__"), issubclass(kind, msgspec.Struct)
    names = [name for name in fields if not (is_attrs and name.startswith("_"))]
    has_hook = hasattr(kind, "__post_init__") or hasattr(kind, "__attrs_post_init__")
    may_change, known, own = has_hook or len(names) < len(fields), set(names), declared_as(kind)

    def write(value: Any, declared: Declared, depth: int) -> Value:
        hint = declared.classes.get(kind)
        if hint is None and declared is not _ANY:
            refuse_subclass(kind, declared)
        copy = {name: each for name in names if (each := getattr(value, name, UNSET)) is not UNSET}
        inside = own if hint is None or hint is kind else declared_as(hint)
        written = _write_parts(copy, copy.items(), inside, depth)
        if is_struct:
            written = _as_struct(value, written)
        if may_change or not known.issuperset(getattr(value, "__dict__", ())):
            _read_back(value, written, declared)
        return written

    return write


def _as_struct(value: Any, fields: JsonObject) -> Value:
    """Follows the struct's options for its tag, its names and its defaults."""
    config, names = value.__struct_config__, value.__struct_fields__
    tag = {} if config.tag is None else {config.tag_field: config.tag}
    if config.array_like:
        if list(fields) != list(names[: len(fields)]):
            raise ValueError("an array-like struct has no place for UNSET: use None")
        return [*tag.values(), *fields.values()]
    if config.omit_defaults:
        for name, default in zip(names[::-1], value.__struct_defaults__[::-1], strict=False):
            each, factory = getattr(value, name), getattr(default, "factory", None)
            if each is default or (factory in (list, dict, set) and each == factory()):
                fields.pop(name, None)
    renamed = zip(names, value.__struct_encode_fields__, strict=True)
    return tag | {key: fields[name] for name, key in renamed if name in fields}


def _write_model(value: Any, declared: Declared, depth: int) -> Value:
    if declared is not _ANY:
        refuse_subclass(class_of(value), declared)
    try:
        dumped = value.model_dump(mode="json", by_alias=True, round_trip=True)
    except Exception as error:
        raise ValueError(f"`{type(value).__name__}` cannot be written as JSON: {error}") from None
    dumped = mend_dump(value, dumped)
    written = _writer(class_of(dumped))(dumped, _ANY, depth)
    _read_back(value, written, declared)
    return written


def _read_back(value: Any, written: Value, declared: Declared) -> None:
    kind = class_of(value)
    try:
        back = as_type(written, declared.classes.get(kind, kind))
    except Exception as error:
        if kind not in declared.classes:
            return  # it may be meant as plain JSON, and any reading as this class fails openly
        raise ValueError(f"`{kind.__name__}` cannot be read back from its JSON: {error}") from None
    refuse_changes(value, back, declared if kind in declared.classes else declared_as(kind))
