"""A hosted node that is given items."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from ...engine.data import Millis
from ...engine.workflow import Node, Ports
from ..context import Context
from ..items import Item, Outputs
from ..node_type import Need, NodeType
from ..triggers.trigger import Route
from ..values import JsonObject, is_object
from ..web.listening import Listener, Request, Response, Taken
from .catalog import description_of, has_own_driver, permissions_for
from .choices import Choices
from .crossing import Made
from .look_ups import LookUps
from .waiting import Waiting


class _Made(Made, frozen=True):
    waits: bool = False
    until: Millis | None = None


class Done(Struct, frozen=True, omit_defaults=True):
    outputs: list[list[Item]] | None
    waits: bool = False
    until: Millis | None = None


class Action(NodeType, Listener):
    """Runs in a host. If it asks to wait for a response, the run is suspended."""

    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        description = description_of(node)
        self._choices = Choices(node, description)
        self._has_own_driver = has_own_driver(node)
        self._waiting = Waiting(node, description, self._choices)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        description = description_of(node)
        return Ports(description.inputs or 0, description.outputs or 0)

    def needs(self) -> Iterable[Need]:
        yield from self._choices.needs()
        yield from (Need("permission", name) for name in permissions_for(self.node))

    def callback_routes(self) -> Sequence[Route]:
        return self._waiting.routes

    async def take(self, context: Context, request: Request, details: Any) -> Taken | Response:
        return await self._waiting.take(context, request, details)

    async def run(self, context: Context) -> Outputs | None:
        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)
        done = await (self._as_one_call if self._has_own_driver else self._execute)(context)
        return await self._waiting.answer(context, done.until) if done.waits else done.outputs

    async def _execute(self, context: Context) -> Done:
        from .job import Job

        look_ups = LookUps.on_entry(context.host.history)
        job = Job(context, self._choices.credential_types, look_ups=look_ups)
        made = await job.run("execute", _Made) or _Made()
        return Done(made.items(context.run.payloads), made.waits, made.until)

    async def _as_one_call(self, context: Context) -> Done:
        """It is repeated only if nothing came of it, since stepfold cannot see what did."""

        async def send(_request: JsonObject, _key: str) -> Done:
            return await self._execute(context)

        def succeeded(done: Done) -> bool:
            items = [item for output in done.outputs or () for item in output]
            return not (items and all(map(_has_failed, items)))

        request = {"node": self.node.type, "operation": self._choices.values.get("operation")}
        context.failed_items.update(range(len(context.items)))
        return await context.host.call(0, "driver", request, send, Done, succeeded)


def _has_failed(item: Item) -> bool:
    return item.error is not None or (is_object(item.json) and bool(item.json.get("error")))
