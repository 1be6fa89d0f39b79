"""A hosted node that is given items."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ...engine.data import Millis
from ...engine.workflow import Node, Ports
from ..builtin.triggers.trigger import Route
from ..builtin.web.listening import Listener, Response, Taken, WebRequest
from ..sdk.context import Context
from ..sdk.items import Outputs
from ..sdk.node_type import Need, NodeType
from ..sdk.threads import in_thread_if
from ..sdk.values import JsonObject
from . import whole_node
from .catalog import DriverUse, description_of, driver_use, permissions_for
from .choices import Choices
from .commands import recording_commands
from .job import HostJob
from .look_ups import LookUps
from .lull import Lull
from .marshalling import ActionResult, HostOutputs
from .process import Questions
from .waiting import Waiting


class _ActionOutputs(HostOutputs, frozen=True):
    waits: bool = False
    until: Millis | None = None


class Action(NodeType, Listener):
    """Runs in a host. If it asks to wait for a response, the run is suspended."""

    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._choices = Choices(node)
        self._driver_use: DriverUse = driver_use(node, self._choices.values.get("operation"))
        self._waiting = Waiting(node, self._choices)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        description = description_of(node)
        return Ports(description.inputs or 0, description.outputs or 0)

    def needs(self) -> Iterable[Need]:
        return self._choices.needs()

    def callback_routes(self) -> Sequence[Route]:
        return self._waiting.routes

    def link_queries(self) -> Mapping[str, str]:
        return self._waiting.link_queries()

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        return await self._waiting.take(context, request, details)

    async def take_over(self, context: Context) -> object:
        return await self._waiting.take_over(context)

    async def run(self, context: Context) -> Outputs | None:
        if self._waiting.routes and context.host.step.has_waited:
            return await self._waiting.answer(context, None)  # its message went before the wait
        if self._driver_use or permissions_for(self.node):
            context.host.require_real("reaches its service through a driver of its own")
        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)
        done = await self._recorded(context)
        return await self._waiting.answer(context, done.until) if done.waits else done.outputs

    async def _recorded(self, context: Context) -> ActionResult:
        request = {"node": self.node.type, "operation": self._choices.values.get("operation")}
        match self._driver_use:
            case None:
                return await self._execute(context)
            case "reads":
                execute = partial(self._execute, context)
                return await whole_node.as_one_call(context, request, execute, "reads")
            case "unknown":
                job = partial(self._job, context, {"watchesSockets": True})
                return await whole_node.UnknownDriver(context, job).call(request)
            case "commands":
                job = partial(self._job, context, {"recordsCommands": True})
                execute = partial(recording_commands, context, job)
                if whole_node.is_under_way(context):
                    return await whole_node.as_one_call(context, request, execute, "repeatable")
                return await execute()

    async def _execute(self, context: Context) -> ActionResult:
        return await self._job(context, {}, {})

    async def _job(
        self, context: Context, given: JsonObject, more: Questions, lull: Lull | None = None
    ) -> ActionResult:
        look_ups = LookUps.on_entry(context.host.history)
        job = HostJob(context, self._choices.credential_types, more, look_ups, lull)
        # What a driver has sent would be in doubt if another job brought the host down.
        is_alone = self._driver_use is not None or context.is_large
        made = await job.run("execute", _ActionOutputs, given, is_alone=is_alone)
        made = made or _ActionOutputs()
        outputs = await in_thread_if(made.is_large, made.items, context.run.payloads)
        return ActionResult(outputs, made.waits, made.until, made.is_large)
