"""Times as text that keeps their zone, in the form of RFC 9557.

An example is `2027-03-25T09:00:00+01:00[Europe/Berlin][_fold=0]`. The last part is 1 where the
offset does not tell that a time is the second of two with the same reading. It also sets such a
time apart from a user's own text, so that a reader who has not asked for a time can be given plain
RFC 3339. Any other time is stored as that.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from msgspec import inspect as types

from .values import Value, is_array, is_object

MARK = b"[_fold="
"""JSON that lacks this has no time with a suffix."""

_FOLDS = ("[_fold=0]", "[_fold=1]")
_SUFFIXED = re.compile(r"(\d[-+\d:.TZ]+)(?:\[!?([\w/+-]+)\])?(?:\[_fold=([01])\])?", re.ASCII)


def time_suffix(value: datetime | time) -> str:
    """What RFC 3339 has no place for. Raises `ValueError` for a zone that cannot be kept."""
    zone = value.tzinfo
    if isinstance(zone, ZoneInfo) and zone.key:
        needs_fold = value.fold and value.replace(fold=0).utcoffset() == value.utcoffset()
        return f"[{zone.key}]{_FOLDS[bool(needs_fold)]}"
    if zone is None:
        return _FOLDS[1] if value.fold else ""
    if not _is_fixed(zone):
        raise ValueError(
            f"a time zone of the class `{type(zone).__name__}` would lose its rules: "
            "use `ZoneInfo(name)`, or convert the time to UTC"
        )
    if (offset := value.utcoffset()) and offset % timedelta(minutes=1):
        raise ValueError("an offset from UTC must be whole minutes: convert the time to UTC")
    return ""


def time_text(value: datetime | time) -> str:
    suffix = time_suffix(value)
    return value.isoformat() + suffix if suffix else msgspec.to_builtins(value)


def _is_fixed(zone: tzinfo) -> bool:
    if type(zone) is timezone:
        return True
    with suppress(Exception):  # some zones give their winter's offset for None
        seasons = [datetime(2020, month, 1, tzinfo=zone) for month in (1, 4, 7, 10)]
        offsets = {zone.utcoffset(each) for each in (None, *seasons)}
        return len(offsets) == 1 and None not in offsets
    return False


def has_zones(value: Value) -> bool:
    """A quick look, which may also be true of other text."""
    return MARK in msgspec.json.encode(value)


def without_zones(value: Value) -> Value:
    """A copy whose times are plain RFC 3339, which is all that JavaScript and services can read."""
    if is_array(value):
        return [without_zones(each) for each in value]
    if is_object(value):
        return {without_zones(key): without_zones(each) for key, each in value.items()}
    if not (isinstance(value, str) and value.endswith(_FOLDS)) or time_from(value) is value:
        return value
    return value.partition("[")[0].replace("+00:00", "Z")


def time_from(value: Value) -> Any:
    """The time that a text with a suffix stands for. Anything else is returned as it is."""
    if not (isinstance(value, str) and value.endswith("]")):
        return value
    if not (match := _SUFFIXED.fullmatch(value)):
        return value
    text, name, fold = match.groups()
    try:
        zone = ZoneInfo(name) if name else None
        written = (datetime if "T" in text else time).fromisoformat(text)
    except (KeyError, OSError, ValueError):
        return value
    if zone and isinstance(written, datetime) and text.endswith("Z"):  # it gives only the instant
        return written.astimezone(zone)
    # If the zone's rules have changed since, the reading of the clock stands, as it does in Python.
    first, second = (written.replace(tzinfo=zone or written.tzinfo, fold=each) for each in (0, 1))
    is_second = fold == "1" or first.utcoffset() != written.utcoffset() == second.utcoffset()
    return second if is_second else first


@dataclass
class ForModel:
    """JSON that keeps its suffixes for now, since only the model knows where it takes a time."""

    value: Value


def with_times(value: Value, kind: types.Type) -> Any:
    """Reads the times with a suffix wherever the type asks for a time. msgspec reads the rest."""
    match kind:
        case types.DateTimeType() | types.TimeType():
            return time_from(value)
        case types.CustomType() if value is not None and hasattr(kind.cls, "model_validate_json"):
            return ForModel(value)
        case types.Metadata():
            return with_times(value, kind.type)
        case types.UnionType():
            for each in kind.types:
                value = with_times(value, each)
            return value
        case types.CollectionType() if is_array(value):
            return [with_times(each, kind.item_type) for each in value]
        case types.DictType() if is_object(value):
            return {
                with_times(key, kind.key_type): with_times(each, kind.value_type)
                for key, each in value.items()
            }
        case _:
            parts = _parts(kind, value)
    if is_object(value):
        return value | {key: with_times(value[key], parts[key]) for key in parts if key in value}
    if is_array(value):
        return [with_times(v, parts[i]) if i in parts else v for i, v in enumerate(value)]
    return value


def _parts(kind: Any, value: Value) -> dict[Any, types.Type]:
    """The types of a tuple's or a class's parts, by their positions or keys in JSON."""
    fields, tag = getattr(kind, "fields", ()), getattr(kind, "tag", None)
    if isinstance(kind, types.TupleType):
        return dict(enumerate(kind.item_types))
    if isinstance(kind, types.NamedTupleType) or getattr(kind, "array_like", False):
        if tag is not None and not (is_array(value) and value[:1] == [tag]):
            return {}
        return dict(enumerate((each.type for each in fields), start=tag is not None))
    if tag is not None and is_object(value) and value.get(kind.tag_field, tag) != tag:
        return {}
    return {each.encode_name: each.type for each in fields}
