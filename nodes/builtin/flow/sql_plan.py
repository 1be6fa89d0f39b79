"""One SELECT as SQLite runs it, and how its rows become items again."""

from collections.abc import Sequence
from functools import partial, reduce

from msgspec import Struct
from sqlglot import exp

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, JsonObject, Value
from .sql_translation import Path, Table, Translator, Tree, is_field, locate, output_name
from .sql_values import AGGREGATES, Cell, from_cell


def read_path(data: Value, path: Path) -> Value:
    return reduce(partial(get_field, dotted=False), path, data)


class _Output(Struct):
    """One entry of a SELECT's list. Fields are copied from the items, which keeps their types."""

    name: str | None
    """None for all the fields of the table."""
    table: Table | None = None
    path: Path = ()


class Plan:
    """SQL whose rows are a position in each table and then the computed values."""

    def __init__(self, select: Tree, translator: Translator, traced: bool) -> None:
        self._traced = traced
        self._scope = scope = translator.bind(select)
        self._grouped = bool(select.args.get("group")) or any(
            call.name.lower() in AGGREGATES and call.parent_select is select
            for call in select.find_all(exp.Anonymous)
        )
        self._expand_aliases(select)
        self._outputs: list[_Output] = []
        computed: list[Tree] = []
        for column in select.expressions:
            self._outputs += self._outputs_of(column)
            if self._outputs and self._outputs[-1].table is None:
                computed.append(translator.value(column.unalias(), scope))
        select.set("expressions", [])
        translator.parts(select, scope)

        positions: list[Tree] = [exp.column("position", table.sql_name) for table in scope]
        select.set("expressions", positions + computed)
        # Rows, and groups by their first row, come in the order of the inputs.
        for position in positions:
            key = exp.Min(this=position.copy()) if self._grouped else position.copy()
            select.order_by(exp.Ordered(this=key, nulls_first=False), copy=False)
        self.sql: str = select.sql(dialect="sqlite")
        self.tables = translator.tables

    def _outputs_of(self, column: Tree) -> list[_Output]:
        if isinstance(column, exp.Star):
            return [_Output(None, table) for table in self._scope]
        name = output_name(column, self._scope)
        if not is_field(column.unalias()):
            return [_Output(name)]
        table, path = locate(column.unalias(), self._scope)
        return [_Output(None if path == ("*",) else name, table, path)]

    def _expand_aliases(self, select: Tree) -> None:
        columns: list[Tree] = select.expressions
        aliased = {column.alias: column.this for column in columns if column.alias}
        for clause in filter(None, map(select.args.get, ("group", "having", "order"))):
            for use in list(clause.find_all(exp.Column, exp.Literal)):
                if use.is_int and isinstance(use.parent, exp.Ordered | exp.Group):
                    if not 1 <= int(use.name) <= len(columns):
                        raise NodeError(f"The query has no column number {use.name}")
                    use.replace(columns[int(use.name) - 1].unalias().copy())
                elif isinstance(use, exp.Column) and not use.table and use.name in aliased:
                    is_own = any(use.name in table.fields for table in self._scope)
                    if not is_own or isinstance(use.parent, exp.Ordered):
                        use.replace(exp.paren(aliased[use.name].copy()))

    def item(self, row: Sequence[Cell]) -> Item:
        sources = {
            table: table.items[position]
            for table, position in zip(self._scope, row, strict=False)
            if isinstance(position, int)
        }
        computed = iter(row[len(self._scope) :])
        data: JsonObject = {}
        origins: list[Item] = []
        for output in self._outputs:
            source: JsonObject = sources[output.table].json if output.table in sources else {}
            if output.name is None:
                data |= source
                origins = [sources[output.table]] if output.table in sources else origins
                continue
            value = read_path(source, output.path) if output.table else from_cell(next(computed))
            if value is not UNDEFINED:
                data[output.name] = value
            elif self._grouped and sources and not output.table:
                data[output.name] = None  # Such as the SUM of rows that are all null.
        # As in n8n, a star keeps the lineage of its last table only, and a group has none.
        origins += sources.values() if self._traced else ()
        return Item(data, [link for item in origins if not self._grouped for link in item.links])
