"""Where two JSON values differ."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from ..nodes.sdk.values import is_array, is_object
from .phrases import clipped

MAX_CHANGES = 10
MAX_VALUE_LENGTH = 120


class ValueChange(Struct, frozen=True):
    """A value that is not the same. A side that lacks it is unset."""

    path: str
    a: Any | UnsetType = UNSET
    b: Any | UnsetType = UNSET


def changes_in(path: str, a: Any, b: Any) -> Iterator[ValueChange]:
    pending = [(path, a, b)]
    while pending:
        path, a, b = pending.pop()
        if is_object(a) and is_object(b):
            keys = reversed(a | b)
            pending += [(f"{path}.{key}", a.get(key, UNSET), b.get(key, UNSET)) for key in keys]
        elif is_array(a) and is_array(b):
            pairs = list(enumerate(zip_longest(a, b, fillvalue=UNSET)))
            pending += [(f"{path}[{index}]", *pair) for index, pair in reversed(pairs)]
        elif a != b or isinstance(a, bool) != isinstance(b, bool):
            yield ValueChange(path, a, b)


def first_changes(changes: Iterator[ValueChange]) -> list[ValueChange]:
    """One more than `MAX_CHANGES` means that there are others."""
    return list(islice(changes, MAX_CHANGES + 1))


def value_shown(value: object, length: int = MAX_VALUE_LENGTH) -> str:
    text = "missing" if value is UNSET else msgspec.json.encode(value).decode()
    return clipped(text, length)
