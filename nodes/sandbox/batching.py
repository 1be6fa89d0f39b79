"""Takes the quick jobs that one workflow's runs have ready at the same moment in one crossing.

A crossing costs several times what a short expression does. Sharing one harms no job: unless its
own result comes back promptly, it goes again by itself.
"""

import asyncio
from contextlib import suppress
from typing import Any, Protocol

from ..sdk.errors import NodeError
from ..sdk.values import JsonObject
from .sandbox import SLOW_SECONDS, Sandbox

MAX_JOBS = 64
ABANDONED_SECONDS = 2.0
"""Then a batch's process is killed. Its jobs have long since left."""


class Member(Protocol):
    workflow_id: str

    def first_event(self) -> JsonObject: ...

    def answer(self, name: str, arguments: list[Any]) -> JsonObject: ...


class _Seat:
    def __init__(self, job: Member) -> None:
        self.job = job
        self.state: asyncio.Future[bytes | None] = asyncio.Future()

    def answer(self, name: str, arguments: list[Any]) -> JsonObject:
        # A job that has left must not be acted for. The context still needs its modules.
        if self.state.done() and name != "source":
            return {"error": NodeError("The job has left").failure}
        return self.job.answer(name, arguments)

    def leave(self, state: bytes | None = None) -> None:
        if not self.state.done():
            self.state.set_result(state)


class Batcher:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._forming: dict[str, list[_Seat]] = {}
        self._crossing: set[asyncio.Task[None]] = set()

    def join(self, job: Member, sandbox: Sandbox) -> asyncio.Future[bytes | None]:
        """The job's last state, or None if it must go alone."""
        if job.workflow_id not in self._forming:
            self._forming[job.workflow_id] = []
            self._loop.call_soon(self._depart, job.workflow_id, sandbox)
        seat = _Seat(job)
        self._forming[job.workflow_id].append(seat)
        return seat.state

    async def close(self) -> None:
        for task in self._crossing:
            task.cancel()
        await asyncio.gather(*self._crossing, return_exceptions=True)

    def _depart(self, workflow_id: str, sandbox: Sandbox) -> None:
        seats = self._forming.pop(workflow_id)
        if len(seats) == 1:
            seats[0].leave()
            return
        for first in range(0, len(seats), MAX_JOBS):
            task = self._loop.create_task(self._cross(seats[first : first + MAX_JOBS], sandbox))
            self._crossing.add(task)
            task.add_done_callback(self._crossing.discard)

    async def _cross(self, seats: list[_Seat], sandbox: Sandbox) -> None:
        def disband() -> None:
            for seat in seats:
                seat.leave()

        # The extra round lets a reply win that came in time, while the loop was busy.
        patience = self._loop.call_later(SLOW_SECONDS, self._loop.call_soon, disband)
        try:
            with suppress(NodeError, TimeoutError):  # each job will meet its own, if it has one
                await _carry(seats, sandbox)
        finally:
            patience.cancel()
            disband()


async def _carry(seats: list[_Seat], sandbox: Sandbox) -> None:
    process = await sandbox.acquire()
    try:
        if seats := [seat for seat in seats if not seat.state.done()]:
            reply = await process.turn(
                seats[0].job.workflow_id,
                [seat.job.first_event() for seat in seats],
                [seat.answer for seat in seats],
                ABANDONED_SECONDS,
            )
            for seat, state in zip(seats, reply.split(b"\n"), strict=False):
                seat.leave(state)
    finally:
        sandbox.release(process)
