"""The processes that run V8, as the parent sees them. `worker.py` is the other end."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..processes.child import Channel, ChildProcess, inherited
from ..processes.pool import PoolLimits, ProcessPool
from ..sdk.errors import NodeError
from ..sdk.values import JsonObject
from . import limits

WORKER = Path(__file__).with_name("worker.py")

POOL_LIMITS = PoolLimits(
    max_processes=32, max_long_jobs=27, quick_processes=3, slow_s=0.05, idle_s=60
)
"""Code makes long jobs, of which one workflow can have 24. Expressions make brief ones."""

Answerer = Callable[[str, list[Any]], JsonObject]
"""From a question's name and arguments to its answer."""

_encode = msgspec.json.Encoder().encode
_decode_question = msgspec.json.Decoder(tuple[int, str, list[Any]]).decode


class SandboxProcess(ChildProcess):
    def __init__(self) -> None:
        self._memory_mb = limits.memory_mb()
        self._answerers: Sequence[Answerer] = ()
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
        messages: Sequence[JsonObject],
        answerers: Sequence[Answerer],
        seconds: float,
    ) -> bytes:
        """Gives each job its message. The reply has a line for each that was reached: its state.

        Raises `TimeoutError` if the turn took too long.
        """
        self._answerers = answerers
        alarm = self._loop.call_later(seconds, self.fail, TimeoutError())
        try:
            return await self._request(b"%b\n%b" % (_encode(workflow_id), _encode(messages)))
        finally:
            alarm.cancel()
            self._answerers = ()

    def _receive(self, channel: Channel, frame: memoryview) -> None:
        if self._reply.done():
            return
        if frame[0] == ord("?"):
            job, name, arguments = _decode_question(bytes(frame[1:]))
            channel.send(_encode(self._answerers[job](name, arguments)))
        else:
            self._reply.set_result(bytes(frame[1:]))

    def _death(self) -> NodeError:
        return NodeError(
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
