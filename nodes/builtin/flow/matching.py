"""Finds the items of two inputs whose fields match, by hashing."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain

from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.json_input import json_or
from ...sdk.limits import check_fields, check_pairs
from ...sdk.parameters import Fields
from ...sdk.paths import get_field, same_value, value_key
from ...sdk.values import UNDEFINED, Value, is_array, is_number, is_object, to_text

Equality = Callable[[Value, Value], bool]


def check_product(first: Sequence[Item], second: Sequence[Item]) -> None:
    check_pairs(len(first) * len(second))
    check_fields(_fields_in(first) * len(second) + _fields_in(second) * len(first))


def _fields_in(items: Sequence[Item]) -> int:
    return sum(len(item.json) for item in items)


class Pair(Fields, frozen=True):
    field1: str = ""
    field2: str = ""


class Pairs(Fields, frozen=True):
    values: list[Pair] = []


UNNAMED = Pairs([Pair()])


def check_named(pairs: Sequence[Pair]) -> None:
    if not all(pair.field1 and pair.field2 for pair in pairs):
        raise NodeError("Name the fields to match, for both inputs")


def check_present(items: Sequence[Item], fields: Iterable[str], dotted: bool, side: str) -> None:
    for field in fields:
        if all(get_field(item.json, field, dotted) is UNDEFINED for item in items):
            raise NodeError(f"No item of {side} has the field {field!r}")


def _is_blank(value: Value) -> bool:
    return value is UNDEFINED or value is None or value in ("", [])


def _reads_as(value: Value, other: Value) -> bool:
    """Whether `other` is another way to write the value."""
    if isinstance(value, bool):
        written = other.lower() if isinstance(other, str) else other
        return not isinstance(other, bool) and written in (
            int(value),
            str(int(value)),
            to_text(value),
        )
    if not isinstance(other, str):
        return False
    if is_number(value):
        return to_text(value) == other
    return (is_object(value) or is_array(value)) and same_value(value, json_or(other))


def alike(a: Value, b: Value) -> bool:
    """Fuzzy equality: 3 is "3", true is 1, and null is "". It is not transitive."""
    return same_value(a, b) or (_is_blank(a) and _is_blank(b)) or _reads_as(a, b) or _reads_as(b, a)


def alike_with_zero(a: Value, b: Value) -> bool:
    """As `alike`, and null is also 0."""
    other = b if a is None else a if b is None else UNDEFINED
    return same_value(other, 0) or other == "0" or alike(a, b)


def _family(value: Value) -> Hashable:
    """The same for any two values that are alike, and for few others."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        value = json_or(value, value)
    if _is_blank(value):
        return "0"
    if is_object(value) or is_array(value):
        return value_key(value)
    text = to_text(value)
    return {"true": "1", "false": "0"}.get(text.lower(), text)


class _Index:
    """The positions of an input's items, by the values of their fields."""

    def __init__(self, rows: Iterable[list[Value]], equal: Equality) -> None:
        self._equal = equal
        self._positions: dict[Hashable, list[int]] = {}
        self._families: dict[Hashable, list[tuple[list[Value], list[int]]]] = {}
        for position, row in enumerate(rows):
            positions = self._positions.setdefault(value_key(row), [])
            if not positions and equal is not same_value:
                self._families.setdefault(tuple(map(_family, row)), []).append((row, positions))
            positions.append(position)

    def find(self, row: list[Value], key: Hashable) -> list[int]:
        if self._equal is same_value:
            return self._positions.get(key, [])
        family = self._families.get(tuple(map(_family, row)), [])
        found = (positions for other, positions in family if all(map(self._equal, row, other)))
        return sorted(chain.from_iterable(found))


class Matches(Struct):
    matched1: list[tuple[Item, list[int]]]
    """Each with the positions of its partners in the second input."""
    unmatched1: list[Item]
    matched2: list[Item]
    unmatched2: list[Item]

    def check_size(self, second: Sequence[Item]) -> None:
        check_pairs(sum(len(partners) for _, partners in self.matched1))
        check_fields(
            sum(len(item.json) + len(second[at].json) for item, ats in self.matched1 for at in ats)
        )


def match(
    first: Sequence[Item],
    second: Sequence[Item],
    pairs: Sequence[Pair],
    *,
    equal: Equality,
    dotted: bool,
    first_only: bool,
) -> Matches:
    """An item of the first input that lacks one of the fields matches nothing."""
    fields = {pair.field2: pair.field1 for pair in pairs}
    rows = ([get_field(item.json, field, dotted) for field in fields] for item in second)
    index = _Index(rows, equal)
    matches = Matches([], [], [], [])
    found: dict[Hashable, list[int]] = {}
    for item in first:
        row = [get_field(item.json, field, dotted) for field in fields.values()]
        if (key := value_key(row)) not in found:
            partners = [] if UNDEFINED in row else index.find(row, key)
            found[key] = partners[:1] if first_only else partners
        if found[key]:
            matches.matched1.append((item, found[key]))
        else:
            matches.unmatched1.append(item)
    taken = set(chain.from_iterable(found.values()))
    for position, item in enumerate(second):
        (matches.matched2 if position in taken else matches.unmatched2).append(item)
    return matches
