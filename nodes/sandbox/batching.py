"""Sends the quick jobs that one workflow's runs have ready at the same moment as one batch.

A round trip to the sandbox costs several times what a short expression does. Sharing one harms no
job: unless its own result comes back promptly, the job leaves the batch and is run by itself.
"""

import asyncio
from contextlib import suppress
from typing import Protocol

from msgspec import Raw, json

from ..processes.pool import Demand
from ..sdk.errors import NodeError
from ..sdk.tasks import Tasks
from ..sdk.values import JsonObject
from .process import POOL_LIMITS, Answer, SandboxPool, StoppedError

MAX_BATCH_SIZE = 64
MAX_WAIT_S = POOL_LIMITS.slow_s
"""The jobs of a batch wait so long for their results."""

BATCH_TIMEOUT_S = 2.0
"""After so much computing, a batch's process is killed. Its jobs have long since left."""


class Batchable(Protocol):
    workflow_id: str

    def first_message(self) -> JsonObject: ...

    def answer(self, name: str, arguments: Raw) -> Answer: ...


class _BatchedJob:
    def __init__(self, job: Batchable) -> None:
        self.job = job
        self.state: asyncio.Future[bytes | None] = asyncio.Future()

    def answer(self, name: str, arguments: Raw) -> Answer:
        # A job that has left must not be acted for. The context still needs its modules.
        if self.state.done() and name != "source":
            return json.encode({"error": NodeError("The job has left").failure})
        return self.job.answer(name, arguments)

    def leave(self, state: bytes | None = None) -> None:
        if not self.state.done():
            self.state.set_result(state)


class Batcher:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._pending: dict[str, list[_BatchedJob]] = {}
        self._running = Tasks()

    def add(self, job: Batchable, pool: SandboxPool) -> asyncio.Future[bytes | None]:
        """The job's last state, or None if it must be run by itself."""
        if job.workflow_id not in self._pending:
            self._pending[job.workflow_id] = []
            self._loop.call_soon(self._flush, job.workflow_id, pool)
        batched = _BatchedJob(job)
        self._pending[job.workflow_id].append(batched)
        return batched.state

    async def close(self) -> None:
        await self._running.close()

    def _flush(self, workflow_id: str, pool: SandboxPool) -> None:
        jobs = self._pending.pop(workflow_id)
        if len(jobs) == 1:
            jobs[0].leave()
            return
        for first in range(0, len(jobs), MAX_BATCH_SIZE):
            self._running.start(self._run(jobs[first : first + MAX_BATCH_SIZE], pool))

    async def _run(self, batch: list[_BatchedJob], pool: SandboxPool) -> None:
        def give_up() -> None:
            for each in batch:
                each.leave()

        # The extra round lets a reply win that came in time, while the loop was busy.
        deadline = self._loop.call_later(MAX_WAIT_S, self._loop.call_soon, give_up)
        try:
            with suppress(NodeError, StoppedError):  # each job will meet its own, if it has one
                await _send(batch, pool)
        finally:
            deadline.cancel()
            give_up()


async def _send(batch: list[_BatchedJob], pool: SandboxPool) -> None:
    workflow_id = batch[0].job.workflow_id
    process = await pool.acquire(Demand(workflow_id))
    try:
        if batch := [each for each in batch if not each.state.done()]:
            messages = [each.job.first_message() for each in batch]
            answerers = [each.answer for each in batch]
            reply = await process.turn(workflow_id, messages, answerers, BATCH_TIMEOUT_S)
            for each, state in zip(batch, reply.split(b"\n"), strict=False):
                each.leave(state)
    finally:
        pool.release(process)
