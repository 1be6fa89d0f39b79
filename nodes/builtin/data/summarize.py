from collections.abc import Hashable, Iterator, Sequence
from typing import Annotated, Literal

from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Link, Outputs
from ...sdk.parameters import Fields, Inside
from ...sdk.paths import field_names, js_key_order, value_key
from ...sdk.values import UNDEFINED, JsonObject, Value, is_number, to_text
from ..configured import Configured
from .aggregations import Aggregation, as_scalar
from .whole_list import PathOptions, column, require_field

_PLAIN_NAME = str.maketrans(" .", "__", '[]"')

Group = tuple[Value, list[int]]
"""A value of a field to split by, and the indexes of the items that have it."""


class SummarizeOptions(PathOptions, frozen=True):
    continue_if_field_not_found: bool = False
    output_format: Literal["separateItems", "singleItem"] = "separateItems"
    skip_empty_split_fields: bool = False


class Settings(Fields, frozen=True):
    fields_to_summarize: Annotated[list[Aggregation], Inside("values")] = []
    fields_to_split_by: Value = ""
    options: SummarizeOptions = SummarizeOptions()


class Summarize(Configured[Settings]):
    """Counts, sums, averages or joins the values of fields, group by group, like a pivot table.

    It can also take the least, the greatest, the number of distinct values, or a list. Results
    are named like `sum_price`. Sums and averages use only numbers, and never text such as "3".
    Each group is an item, in the order of first appearance, unless one nested item is asked for.
    """

    title = "Summarize"
    versions = (1, 1.1)
    only_computes = True
    shape = Settings

    async def run(self, context: Context) -> Outputs:
        settings = await self.parameters.for_item(context)
        return [self._summarize(context.items, settings)]

    def requires_fields(self, options: SummarizeOptions) -> bool:
        return self.node.version < 1.1 and not options.continue_if_field_not_found

    def output_name(self, name: str) -> str:
        return name.translate(_PLAIN_NAME)

    def result(self, aggregation: Aggregation, values: list[Value]) -> Value:
        return aggregation.of(values)

    def group_value(self, value: Value) -> Value:
        """What stands for a field's value, when items are grouped and in the result."""
        value = as_scalar(value)
        return to_text(value) if self.node.version < 1.1 else value

    def groups(self, values: list[Value], indexes: Sequence[int]) -> list[Group]:
        groups: dict[Hashable, Group] = {}
        for index in indexes:
            value = values[index]
            groups.setdefault(value_key(value), (value, []))[1].append(index)
        return list(groups.values())

    def row(self, results: JsonObject, place: list[tuple[str, Value]]) -> JsonObject:
        """A group's item, from its results and its values of the fields to split by."""
        row = results | dict(reversed(place))
        return {name: value for name, value in row.items() if value is not UNDEFINED}

    def _summarize(self, items: list[Item], settings: Settings) -> list[Item]:
        table = _Table(self, items, settings)
        everything = range(len(items))
        if settings.options.output_format == "singleItem":
            return [Item(table.nested(everything), [*map(Link, everything)])]
        return list(table.rows(everything, []))


class _Table:
    """The items' values, read once and field by field."""

    def __init__(self, node: Summarize, items: list[Item], settings: Settings) -> None:
        options = settings.options
        aggregations = settings.fields_to_summarize
        if not any(aggregation.field for aggregation in aggregations):
            raise NodeError("Name a field to summarize")
        fields = dict.fromkeys(aggregation.field for aggregation in aggregations)
        columns = {field: column(items, field, options.dotted) for field in fields}
        if node.requires_fields(options):
            for field in filter(None, fields):
                require_field(field, columns[field])
        self._node = node
        self._skips_empty = options.skip_empty_split_fields
        self._summarized = [
            (node.output_name(aggregation.name), aggregation, columns[aggregation.field])
            for aggregation in aggregations
        ]
        self._splits = [
            (
                node.output_name(field),
                [*map(node.group_value, column(items, field, options.dotted))],
            )
            for field in field_names(settings.fields_to_split_by)
        ]

    def rows(self, indexes: Sequence[int], place: list[tuple[str, Value]]) -> Iterator[Item]:
        if len(place) == len(self._splits):
            row = self._node.row(self._results(indexes), place)
            yield Item(row, [*map(Link, indexes)])
            return
        name, values = self._splits[len(place)]
        for value, members in self._node.groups(values, self._counted(values, indexes)):
            yield from self.rows(members, [*place, (name, value)])

    def nested(self, indexes: Sequence[int], depth: int = 0) -> JsonObject:
        if depth == len(self._splits):
            return self._results(indexes)
        _, values = self._splits[depth]
        groups = groups_by_text(values, self._counted(values, indexes))
        return {text: self.nested(members, depth + 1) for text, members in groups}

    def _counted(self, values: list[Value], indexes: Sequence[int]) -> Sequence[int]:
        if not self._skips_empty:
            return indexes
        return [index for index in indexes if values[index] or is_number(values[index])]

    def _results(self, indexes: Sequence[int]) -> JsonObject:
        return {
            name: self._node.result(aggregation, [values[index] for index in indexes])
            for name, aggregation, values in self._summarized
        }


def groups_by_text(values: list[Value], indexes: Sequence[int]) -> list[Group]:
    """As the fields of a JavaScript object would be: 1 and "1" are one, and numbers come first."""
    groups: dict[str, list[int]] = {}
    for index in indexes:
        groups.setdefault(to_text(values[index]), []).append(index)
    return list(js_key_order(groups).items())
