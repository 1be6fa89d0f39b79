"""What a built workflow consists of, and the ordinary workflow that it becomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import Parameter
from typing import Any

import msgspec

from ..engine.errors import Refusal, errors_about
from ..nodes.builtin.functions import END, SCHEDULE, SCHEDULE_NODE, START
from ..nodes.loading.workflow_file import read_workflow
from ..nodes.sdk.functions import Function
from ..nodes.sdk.items import Item
from ..nodes.sdk.typed_values import as_json, as_type
from ..nodes.sdk.values import JsonObject, Value
from ..scheduler import Plan, make_plan
from .canvas import Canvas, Place, Port
from .parts import Body, Chain, OtherNode, OtherNodes, Part

NOT_GIVEN: Any = ...
"""As a workflow's input, it stands for the default of its parameter."""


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
        # msgspec leaves out a default only if it is the very object. With its texts parsed, a node
        # records the same bytes as it does under the stored workflow.
        parsed = msgspec.json.decode(msgspec.json.encode(self.document))
        return make_plan(read_workflow(parsed, self.id))

    @property
    def body(self) -> Function | None:
        """The `async def` that it begins with."""
        first = next(iter(self.chain.parts), None)
        return first.function if isinstance(first, Body) else None

    @property
    def is_a_body(self) -> bool:
        return self.body is not None and len(self.chain.parts) == 1

    @property
    def has_default(self) -> bool:
        return self.body is not None and self.body.default is not Parameter.empty

    def or_default(self, value: object) -> object:
        """The run stores its default, so a later change to that does not affect it."""
        if value is not NOT_GIVEN:
            return value
        return self.body.default if self.body and self.has_default else None

    def input_items(self, value: object = NOT_GIVEN) -> list[Item]:
        subject, given = f"the input of {self.id!r}", self.or_default(value)
        return [Item(checked(subject, given, self.takes, is_exact=self.is_a_body))]


def checked(subject: str, value: object, kind: Any, *, is_exact: bool = False) -> Value:
    """As JSON, once it is known that a step could read it as that type."""
    with errors_about(f"{subject} does not fit", ValueError):
        as_type(stored := as_json(value, kind, is_exact=is_exact), kind)
    return stored
