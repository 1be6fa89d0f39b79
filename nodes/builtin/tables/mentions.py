"""What a workflow's file tells of a table."""

from ....engine.workflow import Workflow
from ...sdk.paths import get_field
from ...sdk.values import is_array, is_object, to_text
from .columns import SYSTEM_NAMES, Column, ColumnType
from .locator import Locator, fixed_locator

_TYPES: dict[str, ColumnType] = {"number": "number", "boolean": "boolean", "dateTime": "date"}


def columns_mentioned(workflow: Workflow, locator: Locator) -> list[Column]:
    """n8n's editor saves the table's columns in each node that writes rows."""
    types: dict[str, ColumnType] = {}
    for node in workflow.nodes.values():
        schema = get_field(node.parameters, "columns.schema")
        if is_array(schema) and fixed_locator(node) == locator:
            for entry in filter(is_object, schema):
                types[to_text(entry.get("id"))] = _TYPES.get(to_text(entry.get("type")), "string")
    return [Column(name, kind) for name, kind in types.items() if name not in SYSTEM_NAMES]


def may_create(workflow: Workflow, locator: Locator) -> bool:
    names = (
        to_text(node.parameters.get("tableName", ""))
        for node in workflow.nodes.values()
        if node.type.startswith("n8n-nodes-base.dataTable")
        and node.parameters.get("operation") == "create"
    )
    wanted = locator.name.lower()
    return bool(wanted) and any(name.startswith("=") or name.lower() == wanted for name in names)
