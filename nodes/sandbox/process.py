"""The processes that run V8, as the parent sees them. `worker.py` is the other end."""

import asyncio
import struct
import subprocess
import sys
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..processes.child import Channel, ChildProcess, inherited
from ..processes.cpu_limit import CpuLimit
from ..processes.pool import PoolLimits, ProcessPool
from ..sdk.errors import NodeError
from . import limits

WORKER = Path(__file__).with_name("worker.py")
REPORT = struct.Struct("<cd?")

POOL_LIMITS = PoolLimits(
    max_processes=32, max_long_jobs=27, quick_processes=3, slow_s=0.05, idle_s=60
)
"""Code makes long jobs, of which 24 of one workflow can compute. Expressions make brief ones."""

Answer = bytes | Coroutine[Any, Any, bytes]
Answerer = Callable[[str, msgspec.Raw], Answer]
"""From a question's name and the list of its arguments to the JSON of its answer."""

_encode = msgspec.json.Encoder().encode
_decode_question = msgspec.json.Decoder(tuple[int, str, msgspec.Raw]).decode


class StoppedError(Exception):
    """The turn has passed its limit on time. The message is the rest of a sentence on how."""


class DiedError(NodeError):
    pass


class SandboxProcess(ChildProcess):
    def __init__(self) -> None:
        self.cpu_s = 0.0
        """All that it had used when it last replied."""
        self.waiting: set[int] = set()
        """The jobs that have left their state in it."""
        self._dropped: list[int] = []
        self._memory_mb = limits.memory_mb()
        self._answerers: Sequence[Answerer] = ()
        self._answering: asyncio.Task[None] | None = None
        environment = inherited("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE")
        super().__init__(
            [sys.executable, "-P", WORKER, str(self._memory_mb)],
            channels=1,
            stdin=subprocess.PIPE,
            env=environment | {"LC_ALL": "en_US.UTF-8"},
        )

    async def turn(
        self,
        workflow_id: str,
        messages: Sequence[object],
        answerers: Sequence[Answerer],
        seconds: float,
        job: int = 0,
        computed_s: float = 0,
    ) -> bytes:
        """Gives each job its message. The reply has a line for each that was reached: its state.

        A job that may wait comes alone, and has a number. If it has been waiting here and the
        worker has forgotten it, the reply is empty.
        """
        self._answerers = answerers
        head = _encode((workflow_id, job, job in self.waiting, self._dropped))
        self._dropped = []
        self._limit = CpuLimit(self._child.pid, seconds, self._stop, self.cpu_s, computed_s)
        try:
            with self._limit:
                return await self._request(b"%b\n%b" % (head, _encode(messages)))
        finally:
            self._answerers = ()
            if self._answering:
                self._answering.cancel()
                self._answering = None

    def drop(self, job: int) -> None:
        """The job has ended, or goes on elsewhere."""
        if job in self.waiting:
            self.waiting.remove(job)
            self._dropped.append(job)
            if self.is_full and not self.waiting:
                self.kill()

    def _stop(self, how: str) -> None:
        self.fail(StoppedError(how))

    def _receive(self, channel: Channel, frame: memoryview) -> None:
        if self._reply.done():
            return
        if frame[0] != ord("?"):
            _, self.cpu_s, self.is_full = REPORT.unpack_from(frame)
            self._reply.set_result(bytes(frame[REPORT.size :]))
            return
        job, name, arguments = _decode_question(bytes(frame[1:]))
        if isinstance(answer := self._answerers[job](name, arguments), bytes):
            channel.send(answer)
        else:
            self._answering = asyncio.create_task(self._answer_later(channel, answer))

    async def _answer_later(self, channel: Channel, answer: Coroutine[Any, Any, bytes]) -> None:
        limit = self._limit
        limit.is_excused = True
        try:
            channel.send(await answer)
        except Exception as error:
            self.fail(error)
        limit.is_excused = False

    def _death(self) -> NodeError:
        return DiedError(
            "The JavaScript process died, most likely for want of memory",
            description=f"It may use {self._memory_mb} MB. STEPFOLD_CODE_MEMORY_MB sets that",
        )


class SandboxPool(ProcessPool[SandboxProcess]):
    def __init__(self) -> None:
        super().__init__(_start, POOL_LIMITS)


async def _start(_setup: None) -> SandboxProcess:
    try:
        process = SandboxProcess()
        await process.connect()
    except (NodeError, OSError) as error:
        raise NodeError(f"JavaScript could not be started: {error}") from None
    return process
