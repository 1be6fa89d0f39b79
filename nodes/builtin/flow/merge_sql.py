"""Merge's SQL mode."""

import math
from typing import ClassVar, Literal

from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Options
from ...sdk.values import UNDEFINED, Value, is_array, is_number, to_number, to_text
from .joins import Inputs, Joining
from .json_template import Spliced

DEFAULT_QUERY = "SELECT * FROM input1 LEFT JOIN input2 ON input1.name = input2.id"


class SqlOptions(Options, frozen=True):
    empty_query_result: Literal["empty", "success"] = "empty"
    query_parameters: Value = ""


class BySql(Joining, frozen=True):
    query: Spliced = Spliced()
    options: SqlOptions = SqlOptions()

    may_be_slow: ClassVar[bool] = True

    def join(self, inputs: Inputs, version: float) -> Outputs:
        from .sql_lineage import linked_to_all
        from .sql_query import run_query

        tables = {f"input{at + 1}": items for at, items in enumerate(inputs)}
        parameters = _parameters(self.options.query_parameters)
        text = self.query.whole(to_text)
        traced = version >= 3.1 and text.lower().startswith("select")
        items = run_query(text, tables, parameters, traced)
        if not items and (version < 3.2 or self.options.empty_query_result == "success"):
            items = [Item({"success": True})]
            return [items if traced else linked_to_all(items, tables)]
        return [items]


def _parameters(given: Value) -> list[Value]:
    if given is UNDEFINED or given == "":
        return []
    if isinstance(given, str):
        texts = [text.strip() for text in given.split(",")]
        return [
            to_number(text) if text and not math.isnan(to_number(text)) else text for text in texts
        ]
    values = [given] if is_number(given) else given
    if not is_array(values) or any(isinstance(value, dict | list) for value in values):
        raise NodeError("Query parameters must be text, a number, or an array of plain values")
    return values
