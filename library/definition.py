"""What a built workflow consists of, and the ordinary workflow that it becomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..engine.errors import Refusal
from ..nodes.builtin.functions import END, SCHEDULE, SCHEDULE_NODE, START
from ..nodes.loading.workflow_file import read_workflow
from ..nodes.sdk.items import Item
from ..nodes.sdk.typed_values import as_json, as_type
from ..nodes.sdk.values import JsonObject, Value
from ..scheduler import Plan, make_plan
from .canvas import Canvas, Place, Port
from .parts import Chain, OtherNode, OtherNodes, Part


@dataclass(frozen=True, eq=False)
class Definition:
    name: str | None
    takes: Any
    gives: Any
    cron: str | None = None
    timezone: str | None = None
    chain: Chain = field(default_factory=Chain)

    def with_part(self, part: Part, gives: Any) -> "Definition":
        return replace(self, gives=gives, chain=Chain((*self.chain.parts, part)))

    def with_node(self, node: OtherNode) -> "Definition":
        """Nodes that follow one another pass on whole items, with their files."""
        match self.chain.parts:
            case (*before, OtherNodes(nodes)):
                return replace(self, chain=Chain((*before, OtherNodes((*nodes, node)))))
            case _:
                return self.with_part(OtherNodes((node,)), list[Any])

    @property
    def id(self) -> str:
        if self.name is None:
            raise Refusal('a workflow needs a name to be run: Workflow(Order, name="orders")')
        return self.name

    @cached_property
    def canvas(self) -> Canvas:
        canvas = Canvas()
        starts = [canvas.add(Place((), 0, 0), START, "n8n-nodes-base.manualTrigger", {})]
        if self.cron is not None:
            starts.append(
                canvas.add(Place((), 0, -1), SCHEDULE_NODE, SCHEDULE, {"cron": self.cron})
            )
        ends, column, _ = self.chain.draw(canvas, Place(tuple(map(Port, starts)), 1, 0))
        canvas.add(Place(ends, column, 0), END, "n8n-nodes-base.noOp", {})
        return canvas

    @cached_property
    def document(self) -> JsonObject:
        zone = {"timezone": self.timezone} if self.timezone else {}
        return {
            "id": self.id,
            "name": self.id,
            "nodes": list(self.canvas.nodes.values()),
            "connections": self.canvas.connections,
            "settings": {"executionOrder": "v1"} | zone,
        }

    @cached_property
    def plan(self) -> Plan:
        return make_plan(read_workflow(self.document, self.id))

    def input_items(self, value: object) -> list[Item]:
        return [Item(checked(f"the input of {self.id!r}", value, self.takes))]


def checked(subject: str, value: object, kind: Any) -> Value:
    """As JSON, once it is known that a step could read it as that type."""
    try:
        as_type(stored := as_json(value, kind), kind)
    except ValueError as error:
        raise Refusal(f"{subject} does not fit: {error}") from None
    return stored
