import operator
import random
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ...sandbox import sort_with
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Inside, When
from ...sdk.paths import get_field, value_key
from ...sdk.values import Value, in_order, is_number, text_order
from ..configured import Configured
from .whole_list import PathOptions, column, require_field

SORTED_AT_ONCE = 20_000

_RETURN = re.compile(r"\breturn\b")


class SortField(Fields, frozen=True):
    field_name: str = ""
    order: str = "ascending"


class Settings(Fields, frozen=True):
    type: Literal["simple", "random", "code"] = "simple"
    sort_fields_ui: Annotated[list[SortField], Inside("sortField"), When(type="simple")] = []
    options: Annotated[PathOptions, When(type="simple")] = PathOptions()
    code: Annotated[str | None, When(type="code")] = None
    """None for the editor's sample, which sorts by the field `myField`."""


class Sort(Configured[Settings]):
    """Orders items by fields (ignoring case), at random, or by a JavaScript comparison.

    Text is ordered by character code, so "10" comes before "9". A comparison gets the items `a`
    and `b`, and returns a negative number if `a` comes first.
    Items that tie keep their order. A random order is the same when a run is resumed.
    """

    title = "Sort"
    versions = (1,)
    only_computes = True
    shape = Settings

    async def run(self, context: Context) -> Outputs:
        settings = await self.parameters.for_item(context)
        match settings.type:
            case "simple":
                return [_by_fields(context.items, settings)]
            case "random":
                return [_shuffled(context.items, context.host.seed)]
            case "code":
                return [await _by_code(context, settings.code)]


def _shuffled(items: list[Item], seed: str) -> list[Item]:
    return random.Random(seed).sample(items, len(items))


async def _by_code(context: Context, code: str | None) -> list[Item]:
    items = context.items
    if code is None:
        return sorted(items, key=lambda item: _Mixed(get_field(item.json, "myField"), False))
    if not _RETURN.search(code):
        raise NodeError("The code that compares `a` and `b` has no return statement")
    order = await sort_with(context, code, [item.json for item in items])
    return [items[index] for index in order]


def _by_fields(items: list[Item], settings: Settings) -> list[Item]:
    if not (fields := settings.sort_fields_ui):
        raise NodeError("Name a field to sort by")
    columns: list[Sequence[float | _Mixed]] = []
    for field in fields:
        values = column(items, field.field_name, settings.options.dotted)
        require_field(field.field_name, values)
        values = [value.lower() if isinstance(value, str) else value for value in values]
        columns.append(_sort_keys(values, field.order != "ascending"))
    keys = list(zip(*columns, range(len(items)), strict=True))
    is_mixed = any(isinstance(each[0], _Mixed) for each in columns)
    # A loose order depends on the order of the comparisons, which must stay that of JavaScript.
    return [items[key[-1]] for key in (sorted(keys) if is_mixed else _sorted_in_steps(keys))]


def _sorted_in_steps(values: list[Any]) -> list[Any]:
    """Other threads get no turn during a sort. It is quick to merge parts that are sorted."""
    size = SORTED_AT_ONCE
    while size < len(values):
        for start in range(0, len(values), size):
            values[start : start + size] = sorted(values[start : start + size])
        size *= 3
    return sorted(values)


class _Mixed:
    """A value among values of other types, which JavaScript orders only loosely."""

    __slots__ = ("descending", "key", "value")

    def __init__(self, value: Value, descending: bool) -> None:
        self.value = value
        self.key = value_key(value)
        self.descending = descending

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Mixed) and self.key == other.key

    def __lt__(self, other: "_Mixed") -> bool:
        return in_order(operator.lt, self.value, other.value) != self.descending


def _sort_keys(values: list[Value], descending: bool) -> Sequence[float | _Mixed]:
    """Values of one type become numbers, which spares a call for each comparison."""
    if all(isinstance(value, str) for value in values):
        keys = [text_order(value) for value in values]
        ranks = {key: rank for rank, key in enumerate(_sorted_in_steps([*set(keys)]))}
        values = [ranks[key] for key in keys]
    elif not all(map(is_number, values)):
        return [_Mixed(value, descending) for value in values]
    return [-value for value in values] if descending else values
