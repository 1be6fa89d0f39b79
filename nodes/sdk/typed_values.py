"""Between Python's values and the JSON that the log keeps. Both ways raise `ValueError`."""

import json
from contextlib import suppress
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec

from .json_input import MAX_DEPTH, depth_of
from .values import Value, is_array


def as_json(value: object) -> Value:
    try:
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_from_model)
        # msgspec would write NaN as null, and say nothing.
        stored = msgspec.json.decode(json.dumps(plain, allow_nan=False, ensure_ascii=False))
    except TypeError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("it contains itself, or is nested too deeply") from None
    if depth_of(stored) > MAX_DEPTH:
        raise ValueError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")
    return stored


def as_type(value: Value, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind, str_keys=True, dec_hook=_to_model)
    except msgspec.ValidationError as error:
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
    for kind in kinds:
        with suppress(ValueError):
            fitting.append(as_type(value, kind))
    best = [each for each in fitting if as_json(each) == value] or fitting
    if best and all(each == best[0] for each in best):
        return best[0]
    names = " | ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
    if best:
        raise ValueError(f"it fits several of `{names}`: give them a field that tells them apart")
    raise ValueError(f"it fits none of `{names}`")


def _from_model(value: Any) -> Value:
    """Pydantic's models are known by their methods, so that it need not be installed."""
    if not hasattr(value, "model_dump"):
        raise TypeError(f"`{type(value).__name__}` has no form in JSON")
    return value.model_dump(mode="json", by_alias=True, round_trip=True)


def _to_model(kind: Any, value: Value) -> Any:
    """msgspec refuses what is returned, unless it is of that kind."""
    if hasattr(kind, "model_validate_json"):
        return kind.model_validate_json(msgspec.json.encode(value))
    return value
