"""How a workflow names a table."""

from ....engine.workflow import Node
from ...sdk.node_type import Need
from ...sdk.parameters import Fields, fields_from
from ...sdk.values import Value, is_object, to_text


class Locator(Fields, frozen=True):
    mode: str = "list"
    value: str = ""
    cached_result_name: str = ""
    """What the table was called when it was chosen from n8n's list."""

    @property
    def id(self) -> str:
        return "" if self.mode == "name" else self.value

    @property
    def name(self) -> str:
        if self.mode == "name":
            return self.value
        return "" if self.mode == "id" else self.cached_result_name

    def __str__(self) -> str:
        named = [repr(self.name)] if self.name else []
        return " ".join(named + ([f"with the id {self.id!r}"] if self.id else []))


class OnTable(Fields, frozen=True):
    data_table_id: Locator = Locator()


def fixed_locator(node: Node) -> Locator | None:
    """None if only a run can tell which table it is."""
    raw: Value = node.parameters.get("dataTableId") or {}
    if not is_object(raw) or to_text(raw.get("value", "")).startswith("="):
        return None
    return fields_from(Locator, raw)


def table_needs(node: Node) -> list[Need]:
    locator = fixed_locator(node)
    return [] if locator is None else [Need("table", locator.name or locator.id)]
