from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Annotated, Literal

import msgspec

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Link, Outputs
from ...sdk.parameters import Fields, Inside, When
from ...sdk.paths import field_names, set_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_nullish
from ..configured import Configured
from .whole_list import PathOptions, column


class AggregateOptions(PathOptions, frozen=True):
    merge_lists: bool = False
    keep_missing: bool = False
    include_binaries: bool = False
    keep_only_unique: bool = False


class Field(Fields, frozen=True):
    field_to_aggregate: str = ""
    rename_field: bool = False
    output_field_name: str = ""

    def output_name(self, dotted: bool) -> str:
        if self.rename_field and self.output_field_name:
            return self.output_field_name
        return self.field_to_aggregate.rpartition(".")[2] if dotted else self.field_to_aggregate


BY_FIELD = When(aggregate="aggregateIndividualFields")
WHOLE_ITEMS = When(aggregate="aggregateAllItemData")


class AggregateSettings(Fields, frozen=True):
    aggregate: Literal["aggregateIndividualFields", "aggregateAllItemData"] = (
        "aggregateIndividualFields"
    )
    fields_to_aggregate: Annotated[list[Field], Inside("fieldToAggregate"), BY_FIELD] = (
        msgspec.field(default_factory=lambda: [Field()])
    )
    destination_field_name: Annotated[str, WHOLE_ITEMS] = "data"
    include: Annotated[str, WHOLE_ITEMS] = "allFields"
    fields_to_include: Annotated[Value, When(include="specifiedFields")] = ""
    fields_to_exclude: Annotated[Value, When(include="allFieldsExcept")] = ""
    options: AggregateOptions = AggregateOptions()


class Aggregate(Configured[AggregateSettings]):
    """Makes one item of all: a list for each chosen field, or one list of the whole items.

    Two fields that would have the same name in the result are an error.
    """

    title = "Aggregate"
    versions = (1,)
    only_computes = True
    shape = AggregateSettings

    async def run(self, context: Context) -> Outputs:
        settings = await self.parameters.for_item(context)
        if settings.aggregate == "aggregateAllItemData":
            return [[self.gather_items(context.items, settings)]]
        return [[self.gather_fields(context.items, settings)]]

    def gather_fields(self, items: list[Item], settings: AggregateSettings) -> Item:
        options = settings.options
        if not (fields := settings.fields_to_aggregate):
            raise NodeError("Name a field to aggregate")
        sources: dict[str, str] = {}
        data: JsonObject = {}
        for field in fields:
            if not (source := field.field_to_aggregate):
                continue
            if (name := field.output_name(options.dotted)) in sources:
                raise NodeError(
                    f"The fields {sources[name]!r} and {source!r} would both be named {name!r}",
                    description="Rename one of them.",
                )
            sources[name] = source
            values = _listed(column(items, source, options.dotted), options)
            set_field(data, name, values, options.dotted)
        return _made_from(items, range(len(items)), data, options)

    def gather_items(self, items: list[Item], settings: AggregateSettings) -> Item:
        included = set(field_names(settings.fields_to_include))
        excluded = set(field_names(settings.fields_to_exclude))
        rows = {index: item.json for index, item in enumerate(items)}
        if included or excluded:
            rows = {
                index: kept
                for index, row in rows.items()
                if (kept := _narrowed(row, included, excluded))
            }
        data = {settings.destination_field_name: list(rows.values())}
        return _made_from(items, rows.keys(), data, settings.options)


def _listed(values: list[Value], options: AggregateOptions) -> list[Value]:
    if options.keep_missing:
        values = [None if value is UNDEFINED else value for value in values]
    else:
        values = [
            [each for each in value if each is not None] if is_array(value) else value
            for value in values
            if not is_nullish(value)
        ]
    if options.merge_lists:
        return [each for value in values for each in (value if is_array(value) else (value,))]
    return values


def _narrowed(row: JsonObject, included: set[str], excluded: set[str]) -> JsonObject:
    return {
        name: value
        for name, value in row.items()
        if name not in excluded and (not included or name in included)
    }


def _made_from(
    items: list[Item], indexes: Iterable[int], data: JsonObject, options: AggregateOptions
) -> Item:
    links = [Link(index) for index in indexes]
    sources = [items[link.item] for link in links] if options.include_binaries else []
    return Item(data, links, _files_of(sources, options.keep_only_unique) or None)


def _files_of(items: list[Item], only_unique: bool) -> dict[str, File]:
    """A name that is taken gets a number: `data`, `data_1`, `data_2`."""
    files: dict[str, File] = {}
    numbers: Counter[str] = Counter()
    kinds: set[Hashable] = set()
    for item in items:
        for name, file in (item.binary or {}).items():
            kind = (file.mime_type, file.file_type, file.file_extension, file.size)
            if only_unique and kind in kinds:
                continue
            kinds.add(kind)
            free = name
            while free in files:
                numbers[name] += 1
                free = f"{name}_{numbers[name]}"
            files[free] = file
    return files
