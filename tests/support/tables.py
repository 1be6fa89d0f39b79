"""Builds Data Table nodes, and reaches tables as the command does."""

from contextlib import closing

from stepfold.nodes.builtin.tables.columns import Column
from stepfold.nodes.builtin.tables.locator import Locator
from stepfold.scheduler.shared.tables import with_tables

from .running import created
from .workflows import node, workflow

TABLE = "fruit"
COLUMNS = {"name": "string", "price": "number", "ripe": "boolean", "picked": "date"}
BY_NAME = {"__rl": True, "mode": "name", "value": TABLE}


def table_node(operation, *conditions, values=None, name="Table", settings=None, **parameters):
    """A condition is a column, a comparison and a value. Without `values`, the item is the row."""
    mapping = "autoMapInputData" if values is None else "defineBelow"
    given = {
        "operation": operation,
        "dataTableId": BY_NAME,
        "columns": {"mappingMode": mapping, "value": values},
        "filters": filters(*conditions),
    }
    return node(name, "dataTable", 1.1, given | parameters, **settings or {})


def filters(*conditions):
    keys = ("keyName", "condition", "keyValue")
    return {"conditions": [dict(zip(keys, each, strict=False)) for each in conditions]}


def one_at_a_time(inner):
    loop = node("Loop", "splitInBatches", 3)
    return workflow([loop, inner], ["Start > Loop", "Loop:1 > Table", "Table > Loop"])


def in_tables(db, work):
    with closing(created(db)) as store:
        return with_tables(store, work)


def with_table(db, rows=(), name=TABLE, columns=COLUMNS, id=None):
    def create(tables):
        table = tables.create(name, [Column(*each) for each in columns.items()], id)
        for row in rows:
            table.insert(row)

    in_tables(db, create)
    return db


def rows_of(db, name=TABLE):
    return in_tables(db, lambda tables: tables.get(Locator("name", name)).rows())


def cells_of(db, column="name"):
    return [row.get(column) for row in rows_of(db)]
