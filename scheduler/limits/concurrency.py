"""How many calls of one function may run at once, in all processes together.

A function's record says how many places each process has for each key. A process takes as many as
it has calls for, and hands them from call to call without a commit. It gives back those that it no
longer needs, and all of them once another process has calls that have waited for longer than its
own. The places of a process that has died count for nothing.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import Struct

from ...engine.data import Millis
from ...nodes.sdk.tasks import Tasks
from ...store.interface import Conflict, StoreError
from ...store.records import Records
from ...store.rows import Write
from ..leases import Process

LOOK_EVERY_S = 0.05
SLACK_MS = 500
"""A place is idle for a moment as it changes hands, so it does not for a smaller difference."""


class _Share(Struct, frozen=True, array_like=True):
    places: int
    waits_since: Millis | None
    """When the oldest call for which it has no place began to wait."""


_Shares = dict[str, dict[str, _Share]]
"""By owner and by key."""

_SHARES = Records("concurrency", _Shares)


class _Gate:
    """This process's calls with one key."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.places = self.in_use = 0
        self.queue: deque[tuple[Millis, asyncio.Future[None]]] = deque()

    def let_in(self) -> None:
        """It also drops those at the head of the queue that have been canceled."""
        while self.queue and (self.queue[0][1].done() or self.in_use < self.places):
            if not (waiter := self.queue.popleft()[1]).done():
                self.in_use += 1
                waiter.set_result(None)

    def leave(self) -> None:
        self.in_use -= 1
        self.let_in()

    def share_beside(self, others: list[_Share]) -> _Share:
        self.let_in()
        places = min(self.in_use + len(self.queue), self.limit - sum(o.places for o in others))
        since = self.queue[0][0] if self.queue else None
        if since is not None and any(
            each.waits_since is not None and each.waits_since + SLACK_MS < since for each in others
        ):
            places = 0
        # Places that are in use stay in the record, but are not handed on if they are too many.
        self.places = min(self.places, places)
        places = max(places, self.in_use)
        served = places - self.in_use
        return _Share(places, self.queue[served][0] if served < len(self.queue) else None)


class ConcurrencyLimit:
    """That of one function, as one process deals with it."""

    def __init__(self, process: Process, tasks: Tasks, function: str) -> None:
        self._process = process
        self._tasks = tasks
        self._function = function
        self._gates: dict[str, _Gate] = {}
        self._news = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def enter(self, key: str, limit: int) -> Callable[[], None]:
        """Waits for a place. Call what it returns to leave that again."""
        gate = self._gates.get(key) or self._gates.setdefault(key, _Gate(limit))
        if gate.in_use < gate.places and not gate.queue:
            gate.in_use += 1
            return gate.leave
        waiter = asyncio.Future[None]()
        gate.queue.append((self._process.clock.now(), waiter))
        if gate.places < limit:
            self._news.set()
        self._task = self._task or self._tasks.start(self._keep_in_step())
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                gate.leave()
            raise
        return gate.leave

    async def _keep_in_step(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._gates:
                self._news.clear()
                with suppress(Conflict, StoreError):
                    await self._share_out()
                timer = loop.call_later(LOOK_EVERY_S, self._news.set)
                await self._news.wait()
                timer.cancel()
        finally:
            self._task = None

    async def _share_out(self) -> None:
        process = self._process
        stored, version = _SHARES.read(process.store, self._function)
        is_alive = partial(process.store.holds_lease, now=process.clock.now())
        shares = stored or {}
        before = shares.pop(process.owner, {})
        others = {owner: each for owner, each in shares.items() if is_alive(owner)}

        own: dict[str, _Share] = {}
        allowed: dict[_Gate, int] = {}
        for key, gate in self._gates.items():
            # If this process was frozen for a while, others have taken it for dead.
            gate.places = min(gate.places, before[key].places if key in before else 0)
            share = gate.share_beside([each[key] for each in others.values() if key in each])
            if share.places > gate.in_use:
                allowed[gate] = share.places
            if gate.in_use or gate.queue:
                own[key] = share
        if own != before:
            changed = others | ({process.owner: own} if own else {})
            await process.writer.write(
                Write(changes=[_SHARES.put(self._function, changed, version)])
            )
        for gate, places in allowed.items():
            gate.places = places
            gate.let_in()
        self._gates = {
            key: gate
            for key, gate in self._gates.items()
            if key in own or gate.in_use or gate.queue
        }
