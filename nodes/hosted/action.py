"""A hosted node that is given items."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from functools import partial

from ...engine.workflow import Node, NodeName, Ports
from ..sdk.context import Context
from ..sdk.items import Outputs
from ..sdk.node_type import Need
from ..sdk.threads import in_thread_if
from ..sdk.values import JsonObject
from . import whole_node
from .catalog import DriverUse, description_of, driver_use, permissions_for
from .commands import recording_commands
from .cut_short import mark_cut_short
from .job import HostJob
from .look_ups import LookUps
from .lull import Lull
from .marshalling import ActionResult, Pass
from .process import Questions
from .vendor_package import VENDORS
from .waiting import MayWait


class Action(MayWait):
    """Runs in a host. If it asks to wait for a response, the run is suspended."""

    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._driver_use: DriverUse = driver_use(node, self._choices.values.get("operation"))

    @classmethod
    def ports(cls, node: Node) -> Ports:
        description = description_of(node)
        if None in (description.inputs, description.outputs):
            return Ports()  # the index of an earlier stepfold says so of the vendors' nodes
        return Ports(description.inputs or 0, description.outputs or 0)

    def needs(self) -> Iterable[Need]:
        return self._choices.needs()

    async def run(self, context: Context) -> Outputs | None:
        if self.callback_routes and context.host.step.has_waited:
            return await self._await_response(context, None)  # its message went before the wait
        done = await self.work(context)
        if done.outputs and self.node.type.startswith(f"{VENDORS}."):
            mark_cut_short(context, done.outputs)
        return await self._await_response(context, done.until) if done.waits else done.outputs

    async def work(self, context: Context, given: JsonObject | None = None) -> ActionResult:
        """Runs the node's code, recorded in the way that fits how it reaches its service."""
        if self._driver_use or permissions_for(self.node):
            context.host.require_real("reaches its service through a driver of its own")
        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)

        def job(**flags: bool) -> Callable[..., Awaitable[ActionResult]]:
            return partial(self._job, context, (given or {}) | flags)

        if self._sub_nodes(context, "ai_tool"):
            from .ai.sub_nodes import with_tools

            return await with_tools(context, given or {}, self._pass)
        request = {"node": self.node.type, "operation": self._choices.values.get("operation")}
        match self._driver_use:
            case None:
                return await job()()
            case "reads":
                return await whole_node.as_one_call(context, request, job(), "reads")
            case "unknown":
                driver = whole_node.UnknownDriver(context, job(watchesSockets=True))
                return await driver.call(request)
            case "commands":
                execute = partial(recording_commands, context, job(recordsCommands=True))
                if whole_node.is_under_way(context):
                    return await whole_node.as_one_call(context, request, execute, "repeatable")
                return await execute()

    def _sub_nodes(self, context: Context, kind: str | None = None) -> list[NodeName]:
        """One that sends and waits uses none. Tools are attached to it only to be reviewed."""
        return [] if self.callback_routes else context.run.workflow.sub_nodes(self.node.name, kind)

    async def _job(
        self,
        context: Context,
        given: JsonObject,
        more: Questions | None = None,
        lull: Lull | None = None,
    ) -> ActionResult:
        look_ups, more = LookUps.on_entry(context.host.history), more or {}
        async with AsyncExitStack() as stack:
            if self._sub_nodes(context):
                from .ai.sub_nodes import SubNodes  # most hosted nodes need none of `nodes.ai`

                sub_nodes = await stack.enter_async_context(SubNodes(context))
                given, more = given | sub_nodes.given, more | sub_nodes.questions
            made = await self._pass(context, given, more, look_ups, lull)
        outputs = await in_thread_if(made.is_large, made.items, context.run.payloads)
        return ActionResult(outputs, made.waits, made.until, made.is_large)

    async def _pass(
        self,
        context: Context,
        given: JsonObject,
        more: Questions,
        look_ups: LookUps | None = None,
        lull: Lull | None = None,
    ) -> Pass:
        job = HostJob(context, self._choices.credential_types, more, look_ups, lull)
        # What a driver has sent would be in doubt if another job brought the host down.
        is_alone = self._driver_use is not None or context.is_large
        return await job.run("execute", Pass, given, is_alone=is_alone)
