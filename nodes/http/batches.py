"""Sends the requests of a node's items side by side, in the batches that its options ask for."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ..sdk.context import Context
from ..sdk.each_item import Result, each_item
from ..sdk.errors import NodeError
from ..sdk.items import Item
from ..sdk.parameters import F, Parameters
from .calls import Caller, Pause

CONCURRENCY = 500
"""How many of one node's items may be under way at once."""

CAREFUL_CONCURRENCY = 16
"""For a workflow whose operator decides on each call that a crash leaves in doubt."""


class Batches:
    """As in n8n, the pause begins when a batch has been sent, and not when it has been answered."""

    def __init__(self, context: Context, caller: Caller, size: int, pause_ms: float) -> None:
        self._context = context
        self._caller = caller
        self._size = max(size, 1)
        self._pause_ms = pause_ms
        self._pause = Pause(caller)
        self._gate = asyncio.Lock()
        self._number = 0

    async def each_item(
        self,
        parameters: Parameters[F],
        handle: Callable[[int, Item, F], Awaitable[Sequence[Result]]],
        failed: Callable[[int, Item, NodeError], Result],
    ) -> list[Result]:
        async def in_its_batch(index: int, item: Item, given: F) -> Sequence[Result]:
            if not await self._admit(index):
                return ()
            try:
                return await handle(index, item, given)
            finally:
                self._caller.note_departure(index)

        context = self._context
        is_careful = context.run.workflow.holds_calls_in_doubt
        concurrency = CAREFUL_CONCURRENCY if is_careful else CONCURRENCY
        chosen = in_its_batch if self._pause_ms > 0 else handle
        return await each_item(context, parameters, chosen, failed, concurrency)

    async def _admit(self, index: int) -> bool:
        """False if another item has failed the node while this one waited."""
        async with self._gate:
            if index // self._size > self._number and not self._has_failed:
                self._number = index // self._size
                for departed in [*self._caller.departures.values()]:
                    await departed.wait()
                await self._pause.take(self._pause_ms)
            if self._has_failed:
                return False
            self._caller.departures[index] = asyncio.Event()
            return True

    @property
    def _has_failed(self) -> bool:
        return bool(self._context.failed_items) and not self._context.node.continues_on_error
