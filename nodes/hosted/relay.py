"""A hosted trigger that keeps a connection open.

The node's `trigger` method runs in a host of its own, and what it emits is passed on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from types import NoneType
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ...engine.events import Status
from ...engine.workflow import Node
from ..builtin.code.static_data import static_name
from ..builtin.triggers.connected import Connected, Outlet
from ..http.addresses import refuse_link_local
from ..sdk.context import Context
from ..sdk.errors import NodeError, UnsupportedError
from ..sdk.items import Item
from ..sdk.values import JsonObject
from . import limits
from .catalog import permissions_for
from .choices import HostedTrigger
from .confinement import Confinement
from .job import HostJob
from .marshalling import HostItem, decoded
from .process import HostProcess, Questions, start_host

BEATS_PER_SILENCE = 4

T = TypeVar("T")


class _Edit(Struct):
    """To one kind of static data. Runs may have changed its other keys meanwhile."""

    changed: JsonObject
    removed: list[str]


class _Emission(Struct, rename="camel"):
    items: list[HostItem]
    static_data: dict[str, _Edit]
    awaits_ending: bool


class ConnectionTrigger(HostedTrigger, Connected):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if self._choices.description.outputs != 1:
            raise UnsupportedError("a trigger that keeps a connection open must have one output")

    async def listen(self, context: Context, outlet: Outlet) -> None:
        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)
        host = await start_host(Confinement.of(context.host.permissions))
        try:
            if not outlet.closing.is_set():
                await _Relay(context, host, outlet).run(self._choices.credential_types)
        finally:
            host.kill()


class _Relay:
    def __init__(self, context: Context, host: HostProcess, outlet: Outlet) -> None:
        self._context = context
        self._host = host
        self._outlet = outlet

    async def run(self, credential_types: Iterable[str]) -> None:
        questions: Questions = {
            "alive": (None, self._alive),
            "allowAddress": (str, self._or_halt(self._allow_address)),
            "emit": (msgspec.Raw, self._or_halt(self._emit)),
            "opened": (None, self._or_halt(lambda _: self._outlet.opened())),
            "save": (dict[str, _Edit], self._or_halt(self._save)),
        }
        given = {
            "occasion": next(iter(self._outlet.occasions), "leadershipChange"),
            "beatMs": limits.silence_seconds() * 1000 / BEATS_PER_SILENCE,
        }
        job = HostJob(self._context, credential_types, questions)
        closer = asyncio.create_task(self._close_when_told())
        try:
            await job.run("listen", NoneType, given, host=self._host)
        finally:
            closer.cancel()

    def _or_halt(self, answer: Callable[[Any], Awaitable[T]]) -> Callable[[Any], Awaitable[T]]:
        """The node never hears of a failure, or it might acknowledge its message all the same."""

        async def halting(argument: Any) -> T:
            try:
                return await answer(argument)
            except NodeError as error:
                self._host.fail(error)
                return await asyncio.Future[T]()

        return halting

    async def _close_when_told(self) -> None:
        await self._outlet.closing.wait()
        self._host.notify("close")

    async def _alive(self, _: None) -> None:
        """Any question puts off the host's time limit."""

    async def _allow_address(self, address: str) -> None:
        refuse_link_local(address)

    async def _save(self, edits: dict[str, _Edit]) -> None:
        await self._outlet.save(lambda context: self._apply(context, edits))

    async def _emit(self, data: msgspec.Raw) -> str:
        emission = decoded(data, _Emission, "What the node emitted")

        def make(context: Context) -> list[Item]:
            self._apply(context, emission.static_data)
            return [item.stored(context.run.payloads) for item in emission.items]

        def tell(ending: asyncio.Future[Status]) -> None:
            if not ending.cancelled():
                self._host.notify("ended", {"runId": run_id, "status": ending.result()})

        run_id = await self._outlet.start_run(make)
        if emission.awaits_ending:
            self._outlet.ending(run_id).add_done_callback(tell)
        return run_id

    def _apply(self, context: Context, edits: dict[str, _Edit]) -> None:
        """`context` is that of a new run, which has yet to hear of the trigger's secrets."""
        context.host.secrets.learn(self._context.host.secrets.known)
        for kind, edit in edits.items():
            name = static_name(context, kind)
            stored: JsonObject = context.host.shared.get(name) or {}
            kept = {key: value for key, value in stored.items() if key not in edit.removed}
            context.host.shared.set(name, kept | edit.changed)
