"""Item Lists is six nodes in one. Here is only how its versions differ from their successors."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import structs

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import fixed_choice
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_object, to_text
from .aggregate import Aggregate, AggregateSettings
from .aggregations import Aggregation, as_scalar, numbers_among
from .limit import Limit
from .repeated_items import RepeatedItems
from .sort import Sort
from .split_out import SplitOut
from .summarize import Group, Summarize, SummarizeOptions, groups_by_text
from .whole_list import column, require_field


class Operation(Protocol):
    async def run(self, context: Context) -> Outputs: ...


class SplitOutItems(SplitOut):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if node.version < 3:
            self.files_field = None

    def names(self, given: Value) -> list[str]:
        text = to_text(given)
        return [text] if self.node.version < 2 else [name.strip() for name in text.split(",")]

    def path(self, name: str) -> str:
        return name if self.node.version < 3 else super().path(name)

    def elements(self, field: str, value: Value) -> Sequence[Value]:
        version = self.node.version
        if value is UNDEFINED:
            if version < 2.1:
                raise NodeError(f"The item has no field {field!r}")
        elif version < 2.2 and not (is_array(value) or (is_object(value) and version >= 2)):
            raise NodeError(f"The field {field!r} is not a list")
        return super().elements(field, value)

    def spread(self, field: str, element: Value) -> JsonObject:
        return {} if element is None and self.node.version < 2 else super().spread(field, element)

    def with_selected(self, data: JsonObject, selected: JsonObject, field: str) -> JsonObject:
        if self.node.version < 2:
            return {name: value for name, value in selected.items() if name != field} | data
        return super().with_selected(data, selected, field)


class ConcatenateItems(Aggregate):
    def gather_fields(self, items: list[Item], settings: AggregateSettings) -> Item:
        options = settings.options
        if self.node.version < 2.1:
            for field in settings.fields_to_aggregate:
                if not (name := field.field_to_aggregate):
                    raise NodeError("A field to aggregate has no name")
                if not options.keep_missing or ("." in name and not options.dotted):
                    require_field(name, column(items, name, options.dotted))
        return super().gather_fields(items, settings)

    def gather_items(self, items: list[Item], settings: AggregateSettings) -> Item:
        gathered = super().gather_items(items, settings)
        return Item(gathered.json) if self.node.version < 2 else gathered


class SummarizeItems(Summarize):
    def requires_fields(self, options: SummarizeOptions) -> bool:
        return self.node.version < 2.1

    def output_name(self, name: str) -> str:
        return name if self.node.version < 2 else super().output_name(name)

    def result(self, aggregation: Aggregation, values: list[Value]) -> Value:
        if aggregation.aggregation in ("count", "countUnique"):
            aggregation = structs.replace(aggregation, include_empty=False)
        elif aggregation.aggregation in ("min", "max") and self.node.version < 2:
            values = numbers_among(values)
        return super().result(aggregation, values)

    def group_value(self, value: Value) -> Value:
        return "null" if value is None else as_scalar(value)

    def groups(self, values: list[Value], indexes: Sequence[int]) -> list[Group]:
        return groups_by_text(values, indexes)

    def row(self, results: JsonObject, place: list[tuple[str, Value]]) -> JsonObject:
        return dict(place) | results


def _remove_duplicates(node: Node) -> Operation:
    return RepeatedItems(node.parameters, "nothing" if node.version < 3.1 else "anything")


_OPERATIONS: dict[str, tuple[Callable[[Node], Operation], set[str]]] = {
    "splitOutItems": (SplitOutItems, {"destinationFieldName", "includeBinary"}),
    "aggregateItems": (ConcatenateItems, {"mergeLists", "keepMissing"}),
    "concatenateItems": (
        ConcatenateItems,
        {"mergeLists", "keepMissing", "includeBinaries", "keepOnlyUnique"},
    ),
    "limit": (Limit, set()),
    "removeDuplicates": (_remove_duplicates, {"removeOtherFields"}),
    "sort": (Sort, set()),
    "summarize": (SummarizeItems, {"outputFormat", "skipEmptySplitFields"}),
}
"""Each operation, and the options that are its own."""

_FIELD_LISTS = {"fieldsToInclude", "fieldsToExclude", "fieldsToCompare"}


class ItemLists(NodeType):
    """The forerunner of Split Out, Aggregate, Limit, Remove Duplicates, Sort and Summarize.

    Each operation works as that node does. Before version 2.1, a missing field is an error.
    """

    title = "Item Lists"
    versions = (1, 2, 2.1, 2.2, 3, 3.1)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        fixed_choice(node.parameters, "resource", "itemList", ())
        name = fixed_choice(node.parameters, "operation", "splitOutItems", _OPERATIONS)
        build, own_options = _OPERATIONS[name]
        parameters = node.parameters | {
            key: _as_names(node.parameters[key]) for key in _FIELD_LISTS & node.parameters.keys()
        }
        if is_object(options := parameters.get("options")):
            hidden = {key for _, keys in _OPERATIONS.values() for key in keys} - own_options
            if node.version < 3:
                hidden.add("includeBinary")
            parameters["options"] = {key: options[key] for key in options if key not in hidden}
        self._operation = build(structs.replace(node, parameters=parameters))
        if name == "splitOutItems":
            self.required_fields = ("fieldToSplitOut",)

    async def run(self, context: Context) -> Outputs:
        return await self._operation.run(context)


def _as_names(listed: Value) -> Value:
    """Before version 3, a list of fields is `{"fields": [{"fieldName": "a"}]}`."""
    if not is_object(listed):
        return listed
    rows = listed.get("fields")
    return [row.get("fieldName", "") for row in rows if is_object(row)] if is_array(rows) else []
