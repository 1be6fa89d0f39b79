"""Finds the items that repeat an earlier one of the same input."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated, Literal

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Except, Fields, Parameters, When
from ...sdk.paths import field_names, get_field, js_key_order, set_field, value_key
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_number, is_object
from .whole_list import PathOptions, column

Mixing = Literal["nothing", "nulls", "anything"]
"""What a compared field may hold besides values of one type."""


class CompareOptions(PathOptions, frozen=True):
    ignored = frozenset({"scope", "historySize"})

    remove_other_fields: bool = False


class Settings(Fields, frozen=True):
    compare: Literal["allFields", "allFieldsExcept", "selectedFields"] = "allFields"
    fields_to_exclude: Annotated[Value, When(compare="allFieldsExcept")] = ""
    fields_to_compare: Annotated[Value, When(compare="selectedFields")] = ""
    options: Annotated[CompareOptions, When(compare=Except("allFields"))] = CompareOptions()


class RepeatedItems:
    def __init__(self, raw: JsonObject, mixing: Mixing) -> None:
        self._settings = Parameters(Settings, raw)
        self._mixing = mixing

    async def run(self, context: Context) -> Outputs:
        return [self._firsts(context.items, await self._settings.for_item(context))]

    def _firsts(self, items: list[Item], settings: Settings) -> list[Item]:
        options = settings.options
        fields = _compared_fields(items, settings)
        columns = [self._keys(field, column(items, field, options.dotted)) for field in fields]
        firsts: dict[Hashable, Item] = {}
        for item, *keys in zip(items, *columns, strict=True):
            firsts.setdefault(tuple(keys), item)
        if not options.remove_other_fields:
            return list(firsts.values())
        # n8n pairs these by their place in the output, and `.item` downstream depends on it.
        return [Item(_only(item.json, fields), at) for at, item in enumerate(firsts.values())]

    def _keys(self, field: str, values: list[Value]) -> list[Hashable]:
        if not field:
            raise NodeError("A field to compare has no name")
        if UNDEFINED in values:
            index = values.index(UNDEFINED)
            raise NodeError(f"Item {index} has no field {field!r} to compare", item_index=index)
        if self._mixing != "anything":
            typed = (value for value in values if value is not None or self._mixing == "nothing")
            if len(types := set(map(_type_of, typed))) > 1:
                raise NodeError(
                    f"The field {field!r} has values of several types: {', '.join(sorted(types))}"
                )
        return [value_key(value) for value in values]


def _compared_fields(items: list[Item], settings: Settings) -> list[str]:
    if settings.compare == "allFields":
        return _distinct(path for item in items for path in _leaves(item.json))
    if settings.compare == "selectedFields":
        if not (fields := field_names(settings.fields_to_compare)):
            raise NodeError("Name the fields to compare")
        return [field.strip() for field in fields]
    if not (excluded := set(field_names(settings.fields_to_exclude))):
        raise NodeError("Name the fields to leave out of the comparison")
    if settings.options.dotted:
        found = (path for item in items[:1] for path in _leaves(item.json))
    else:
        found = (name for item in items for name in item.json)
    return _distinct(field for field in found if field not in excluded)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(js_key_order(dict.fromkeys(names)))


def _leaves(data: JsonObject | list[Value], prefix: str = "") -> Iterator[str]:
    """The path of each value that is neither an object nor an array."""
    for name, value in data.items() if isinstance(data, dict) else enumerate(data):
        if is_object(value) or is_array(value):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}"


def _type_of(value: Value) -> str:
    if isinstance(value, str):
        return "string"
    if isinstance(value, bool):
        return "boolean"
    return "number" if is_number(value) else "object"


def _only(data: JsonObject, fields: list[str]) -> JsonObject:
    kept: JsonObject = {}
    for field in fields:
        set_field(kept, field, get_field(data, field), dotted=field not in data)
    return kept
