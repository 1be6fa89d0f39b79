from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Annotated

import msgspec

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.limits import check_fields
from ...sdk.parameters import Fields, When
from ...sdk.paths import field_names, get_field, js_key_order, remove_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object
from ..configured import Configured
from .whole_list import PathOptions


class SplitOptions(PathOptions, frozen=True):
    destination_field_name: str = ""
    include_binary: bool = False


class Settings(Fields, frozen=True):
    field_to_split_out: Value = ""
    include: str = "noOtherFields"
    """Or `allOtherFields` or `selectedOtherFields`. By any other, elements stay in their field."""
    fields_to_include: Annotated[Value, When(include="selectedOtherFields")] = ""
    options: SplitOptions = SplitOptions()


class SplitOut(Configured[Settings]):
    """Makes an item of each element of a list, of each value of an object, or of each file.

    Several fields are split side by side: the nth item has the nth element of each. The field
    `$binary` stands for the files. An item without the field gives nothing, and a single value
    gives one item. All or some of the other fields can be copied to each new item.
    """

    title = "Split Out"
    versions = (1,)
    required_fields = ("fieldToSplitOut",)
    only_computes = True
    shape = Settings

    files_field: str | None = "$binary"
    """The name that stands for an item's files."""

    async def run(self, context: Context) -> Outputs:
        settings_of = await self.parameters.for_items(context, range(context.count))
        return [self._split_all(context.items, settings_of)]

    def names(self, given: Value) -> list[str]:
        return field_names(given)

    def path(self, name: str) -> str:
        return name.removeprefix("$json.")

    def elements(self, field: str, value: Value) -> Sequence[Value]:
        if is_array(value):
            return value
        if is_object(value):
            return list(js_key_order(value).values())
        return () if value is UNDEFINED else (value,)

    def spread(self, field: str, element: Value) -> JsonObject:
        """An element that is to be an item all by itself."""
        if is_array(element):
            return {str(position): each for position, each in enumerate(element)}
        return element if is_object(element) else {field: element}

    def with_selected(self, data: JsonObject, selected: JsonObject, field: str) -> JsonObject:
        return data | selected

    def _split_all(self, items: list[Item], settings_of: Callable[[int], Settings]) -> list[Item]:
        parts: list[Item] = []
        copied = 0

        def count(fields: int) -> None:
            nonlocal copied
            check_fields(copied := copied + fields)

        for index, item in enumerate(items):
            try:
                parts += self._split(item, settings_of(index), count)
            except NodeError as error:
                error.item_index = index
                raise
        return parts

    def _split(self, item: Item, settings: Settings, count: Callable[[int], None]) -> list[Item]:
        fields = [self.path(name) for name in self.names(settings.field_to_split_out)]
        rows = self._rows(item, fields, settings)
        own_files = item.binary if self.files_field in fields else None
        files = [{name: file} for name, file in (own_files or {}).items()]
        rows += [{} for _ in files[len(rows) :]]
        if rows and settings.include == "allOtherFields":
            others = _without(item.json, fields, settings.options.dotted)
            count(len(rows) * len(others))
            rows = [others | row for row in rows]
        elif rows and settings.include == "selectedOtherFields":
            selected = _selected(item.json, settings)
            count(len(rows) * len(selected))
            rows = [_defined(self.with_selected(row, selected, fields[0])) for row in rows]
        inherited = item.binary if settings.options.include_binary else None
        return [Item(row, item.paired, own or inherited) for row, own in zip_longest(rows, files)]

    def _rows(self, item: Item, fields: list[str], settings: Settings) -> list[JsonObject]:
        options = settings.options
        destinations = [name for name in self.names(options.destination_field_name) if name]
        if destinations and len(destinations) != len(fields):
            raise NodeError(
                f"There are {len(fields)} fields to split out but {len(destinations)} destinations"
            )
        columns = [
            (name, self.elements(field, get_field(item.json, field, options.dotted)))
            for field, name in zip(fields, destinations or fields, strict=True)
            if field != self.files_field
        ]
        alone = len(fields) == 1 and not destinations and settings.include == "noOtherFields"
        if alone:
            return [self.spread(name, each) for name, elements in columns for each in elements]
        length = max((len(elements) for _, elements in columns), default=0)
        return [
            {name: elements[position] for name, elements in columns if position < len(elements)}
            for position in range(length)
        ]


def _without(data: JsonObject, fields: list[str], dotted: bool) -> JsonObject:
    others: JsonObject = msgspec.to_builtins(data)  # A deep copy: elements may share a path.
    for field in fields:
        remove_field(others, field, dotted)
    return others


def _selected(data: JsonObject, settings: Settings) -> JsonObject:
    if not (fields := field_names(settings.fields_to_include)):
        raise NodeError("Name the other fields to include")
    return {field: get_field(data, field, settings.options.dotted) for field in fields}


def _defined(data: JsonObject) -> JsonObject:
    return {name: value for name, value in data.items() if value is not UNDEFINED}
