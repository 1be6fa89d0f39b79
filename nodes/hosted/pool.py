"""Which host a job gets: one to itself, or one that it shares.

The scarce thing in a shared host is its one thread, which a job that waits does not use. So jobs
are let into any host that answers a ping, however many it has, and another host is taken only when
none answers.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from ..processes.pool import Demand, PoolLimits, ProcessPool
from ..processes.queues import Queues
from ..sdk.budget import Budget, Claim
from ..sdk.host import RunView
from ..sdk.tasks import cancel_and_wait
from . import limits
from .confinement import Confinement
from .process import HostProcess, start_host

PATIENCE_S = 0.5
"""So long may the shared hosts all be busy before another is taken."""

ADMITTED_AT_ONCE = 8


class HostPool(ProcessPool[HostProcess]):
    def __init__(self) -> None:
        most = limits.most_hosts()
        total = most + limits.MAX_SHARED_HOSTS
        own = PoolLimits(total, max_long_jobs=most, quick_processes=1, slow_s=0.1, idle_s=300)
        super().__init__(start_host, own)
        self._shared: dict[Confinement, _SharedHosts] = {}
        self._places = Budget(limits.SHARED_PLACES)

    @asynccontextmanager
    async def alone(self, run: RunView, setup: Confinement) -> AsyncGenerator[HostProcess]:
        host = await self.acquire(Demand(run.workflow.id, is_long=True, setup=setup))
        try:
            yield host
        finally:
            self.release(host)

    @asynccontextmanager
    async def shared(
        self, run: RunView, setup: Confinement, is_for_a_job: bool = False
    ) -> AsyncGenerator[HostProcess]:
        """A job for which another waits takes no place, since such others may have them all."""
        if (hosts := self._shared.get(setup)) is None:
            hosts = self._shared[setup] = _SharedHosts(self, setup)
        async with nullcontext() if is_for_a_job else Claim(self._places, run.workflow.id, run.id):
            host = await hosts.join(run.workflow.id)
            try:
                yield host
            finally:
                hosts.leave(host)

    async def close(self) -> None:
        for hosts in self._shared.values():
            await hosts.close()
        await super().close()


class _SharedHosts:
    """Each is borrowed from the pool for as long as it has jobs."""

    def __init__(self, pool: ProcessPool[HostProcess], setup: Confinement) -> None:
        self._pool = pool
        self._demand = Demand("", setup=setup)
        self._jobs_in: dict[HostProcess, int] = {}
        self._waiting = Queues[str, HostProcess]()
        self._admitting: asyncio.Task[None] | None = None

    async def join(self, workflow_id: str) -> HostProcess:
        return await self._waiting.wait(workflow_id, self._begin_admitting, self.leave)

    def leave(self, host: HostProcess) -> None:
        self._jobs_in[host] -= 1
        self._return_if_empty(host)

    async def close(self) -> None:
        self._waiting.clear()
        await cancel_and_wait(self._admitting)

    def _return_if_empty(self, host: HostProcess) -> None:
        if not self._jobs_in[host]:
            del self._jobs_in[host]
            self._pool.release(host)

    def _begin_admitting(self) -> None:
        self._admitting = self._admitting or asyncio.create_task(self._admit_all())

    async def _admit_all(self) -> None:
        try:
            while self._next_workflow() is not None:
                try:
                    host = await self._free_host()
                except Exception as error:
                    if (workflow_id := self._next_workflow()) is not None:
                        self._waiting.dequeue(workflow_id).set_exception(error)
                else:
                    if host:
                        self._admit_to(host)
        finally:
            self._admitting = None

    def _admit_to(self, host: HostProcess) -> None:
        for _ in range(ADMITTED_AT_ONCE):
            if (workflow_id := self._next_workflow()) is None:
                break
            self._jobs_in[host] += 1
            self._waiting.dequeue(workflow_id).set_result(host)
        self._return_if_empty(host)

    async def _free_host(self) -> HostProcess | None:
        """None if the one that answered has died meanwhile, or gone back to the pool."""
        pongs = {host.ping(): host for host in self._jobs_in if host.alive}
        if not pongs:
            return await self._borrow()
        await _first_of(*pongs, timeout_s=PATIENCE_S)
        if len(pongs) < limits.MAX_SHARED_HOSTS and not any(pong.done() for pong in pongs):
            borrowing = asyncio.create_task(self._borrow())
            try:
                await _first_of(borrowing, *pongs)
            finally:
                borrowing.cancel()
            if borrowing.done():
                return borrowing.result()
        answered = (host for pong, host in pongs.items() if pong.done() and host.alive)
        return next((host for host in answered if host in self._jobs_in), None)

    async def _borrow(self) -> HostProcess:
        host = await self._pool.acquire(self._demand)
        self._jobs_in[host] = 0
        return host

    def _next_workflow(self) -> str | None:
        return self._waiting.next_key(lambda: next(iter(self._waiting), None))


async def _first_of(*awaited: asyncio.Future[Any], timeout_s: float | None = None) -> None:
    await asyncio.wait(awaited, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
