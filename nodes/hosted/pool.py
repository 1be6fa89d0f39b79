"""The hosts of one stepfold process. Each job has one to itself, so its death harms no other."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, nullcontext, suppress

from ..sdk.permissions import Permissions
from . import limits
from .process import Process, started

PATIENCE_S = 0.1
"""A host is slow to start, so a job waits this long for a busy one first."""

IDLE_S = 300
"""After so long unused, a host ends, unless it is the last."""


class Pool:
    def __init__(self) -> None:
        self.hosts: set[Process] = set()
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()
        self._starting: asyncio.Task[None] | None = None
        self._places = asyncio.Semaphore(limits.most_hosts())

    @asynccontextmanager
    async def host(self, permissions: Permissions, *, is_brief: bool) -> AsyncGenerator[Process]:
        """There is one more host for brief jobs, so that no caller waits for slow nodes."""
        async with nullcontext() if is_brief else self._places:
            async with self._queue:
                host = await self._take(permissions)
            try:
                yield host
            finally:
                self._give_back(host)

    async def _take(self, permissions: Permissions) -> Process:
        has_waited = False
        while True:
            while self._idle:
                host, timer = self._idle.popitem()
                timer.cancel()
                if host.suits(permissions):
                    return host
                self._end(host)
            if self._starting and self._starting.done():
                starting, self._starting = self._starting, None
                starting.result()
            has_room = not self._starting and len(self.hosts) <= limits.most_hosts()
            if has_room and (has_waited or not self.hosts):
                self._starting = asyncio.Task[None](self._start(permissions))
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(None if has_waited else PATIENCE_S):
                    await self._changed.wait()
            has_waited = True

    async def _start(self, permissions: Permissions) -> None:
        try:
            self.hosts.add(host := await started(permissions))
            self._give_back(host)
        finally:
            self._changed.set()

    def _give_back(self, host: Process) -> None:
        if host.alive:
            self._idle[host] = asyncio.get_running_loop().call_later(IDLE_S, self._retire, host)
        else:
            self._end(host)
        self._changed.set()

    def _retire(self, host: Process) -> None:
        if len(self.hosts) > 1:
            del self._idle[host]
            self._end(host)

    def _end(self, host: Process) -> None:
        host.kill()
        self.hosts.discard(host)

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        for timer in self._idle.values():
            timer.cancel()
        for host in [*self.hosts]:
            self._end(host)
