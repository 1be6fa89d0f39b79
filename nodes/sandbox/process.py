"""The parent's end of one child process."""

import asyncio
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ..sdk.errors import NodeError
from ..sdk.values import JsonObject
from . import limits

HEADER = struct.Struct("<Q")
WORKER = Path(__file__).with_name("worker.py")
INHERITED = ("HOME", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "TZ")
"""The rest of the environment may hold secrets."""

Answerer = Callable[[str, list[Any]], JsonObject]
"""From a question's name and arguments to its answer."""

_encode = msgspec.json.Encoder().encode
_decode_question = msgspec.json.Decoder(tuple[int, str, list[Any]]).decode


class Process(asyncio.Protocol):
    """Serves one turn at a time. It is killed if the turn runs over or is no longer awaited."""

    def __init__(self) -> None:
        self.alive = True
        self._memory_mb = limits.memory_mb()
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._state: asyncio.Future[bytes] = self._loop.create_future()
        self._answerers: Sequence[Answerer] = ()
        self.gone: asyncio.Future[None] = self._loop.create_future()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", WORKER, str(theirs.fileno()), str(self._memory_mb)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={name: os.environ[name] for name in INHERITED if name in os.environ}
                | {"LC_ALL": "en_US.UTF-8"},
                start_new_session=True,
            )

    async def connect(self) -> None:
        """Returns once the child is ready."""
        self._transport, _ = await self._loop.create_unix_connection(
            lambda: self, sock=self._socket
        )
        await self._state

    async def turn(
        self,
        workflow_id: str,
        events: Sequence[JsonObject],
        answerers: Sequence[Answerer],
        seconds: float,
    ) -> bytes:
        """Gives each job its event. The reply has a line for each that was reached: its state.

        Raises `TimeoutError` if the turn took too long.
        """
        if not self.alive:
            raise self._death()
        self._state, self._answerers = self._loop.create_future(), answerers
        self._send(b"%b\n%b" % (_encode(workflow_id), _encode(events)))
        alarm = self._loop.call_later(seconds, self._fail, TimeoutError())
        try:
            return await self._state
        except BaseException:
            self.kill()
            raise
        finally:
            alarm.cancel()
            self._answerers = ()

    def kill(self) -> None:
        self.alive = False
        self._child.kill()

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        if len(received) < HEADER.size or len(received) < HEADER.size + _length(received):
            return
        kind, body = received[HEADER.size], bytes(memoryview(received)[HEADER.size + 1 :])
        received.clear()
        if self._state.done():
            return
        if kind != ord("?"):
            self._state.set_result(body)
            return
        try:
            job, name, arguments = _decode_question(body)
            self._send(_encode(self._answerers[job](name, arguments)))
        except Exception as error:
            self._fail(error)

    def connection_lost(self, exc: Exception | None) -> None:
        self.kill()
        with self._child:
            self._fail(self._death())
        self.gone.set_result(None)

    def _send(self, data: bytes) -> None:
        self._transport.write(HEADER.pack(len(data)) + data)

    def _fail(self, error: Exception) -> None:
        if not self._state.done():
            self._state.set_exception(error)

    def _death(self) -> NodeError:
        return NodeError(
            "The JavaScript process died, most likely for want of memory",
            description=f"It may use {self._memory_mb} MB. STEPFOLD_CODE_MEMORY_MB sets that",
        )


def _length(frame: bytearray) -> int:
    return HEADER.unpack_from(frame)[0]
