"""The parent's end of a child process that does one job at a time.

The two talk over sockets, in frames: a length in four bytes, and then so many bytes. The parent
sends a request, the child may ask questions, and then it replies. If a request ends in any other
way, nobody knows what state the child is in, so it is killed.
"""

import asyncio
import os
import signal
import socket
import struct
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

HEADER = struct.Struct("<I")
REAP_POLL_S = 0.01


def inherited(*names: str) -> dict[str, str]:
    """What a child gets of the environment. The rest of it may hold secrets."""
    kept = ("LD_LIBRARY_PATH", "TZ", *names)
    return {name: os.environ[name] for name in kept if name in os.environ}


class Channel(asyncio.Protocol):
    """One socket to the child."""

    def __init__(
        self,
        ours: socket.socket,
        on_frame: Callable[["Channel", memoryview], None],
        on_loss: Callable[[], None],
    ) -> None:
        self._on_frame = on_frame
        self._on_loss = on_loss
        self._received = bytearray()
        self._transport: asyncio.Transport | None = None
        self._is_closed = False
        self.connecting = asyncio.create_task(self._connect(ours))

    async def _connect(self, ours: socket.socket) -> None:
        """It is left to finish even if the channel closes, so that the socket is closed once."""
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_unix_connection(lambda: self, sock=ours)
        if self._is_closed:
            self.close()

    def send(self, data: bytes) -> None:
        if self._transport:
            self._transport.write(HEADER.pack(len(data)) + data)

    def close(self) -> None:
        self._is_closed = True
        if self._transport:
            self._transport.abort()
            self._transport = None

    def data_received(self, data: bytes) -> None:
        received = self._received
        received += data
        while len(received) >= HEADER.size:
            end = HEADER.size + HEADER.unpack_from(received)[0]
            if len(received) < end:
                return
            with memoryview(received)[HEADER.size : end] as frame:
                self._on_frame(self, frame)
            del received[:end]

    def connection_lost(self, exc: Exception | None) -> None:
        self._on_loss()


class ChildProcess(ABC):
    setup: Hashable = None
    """What it was started with. A pool gives it only to jobs that ask for the same."""
    is_full = False
    """The jobs that wait in it take so much memory that a pool gives it to no others."""

    def __init__(self, command: Sequence[str | Path], channels: int, **options: Any) -> None:
        """The descriptor of each channel is added to the command. The options are `Popen`'s."""
        self.alive = True
        self._loop = asyncio.get_running_loop()
        self._reply: asyncio.Future[bytes] = self._loop.create_future()
        ours, theirs = zip(*(socket.socketpair() for _ in range(channels)), strict=True)
        with ExitStack() as stack:
            descriptors = [stack.enter_context(each).fileno() for each in theirs]
            self._child = subprocess.Popen(
                [*command, *map(str, descriptors)],
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
                **options,
            )
        self._channels = [Channel(each, self._on_frame, self._on_loss) for each in ours]

    @abstractmethod
    def _receive(self, channel: Channel, frame: memoryview) -> None:
        """Answers a question, or sets `_reply`. The frame is valid only during the call.

        An exception fails the request, and kills the child.
        """

    @abstractmethod
    def _death(self) -> Exception:
        """The error for a child that has ended by itself."""

    async def connect(self) -> None:
        """Returns once the child is ready, which it says with a first reply."""
        try:
            for channel in self._channels:
                await asyncio.shield(channel.connecting)
            await self._reply
        except BaseException:
            self.kill()
            raise

    async def _request(self, data: bytes) -> bytes:
        if not self.alive:
            raise self._death()
        self._reply = self._loop.create_future()
        self._channels[0].send(data)
        try:
            return await self._reply
        except BaseException:
            self.kill()
            raise

    def fail(self, error: BaseException) -> None:
        """Ends the request that is under way with that error."""
        if not self._reply.done():
            self._reply.set_exception(error)

    def kill(self) -> None:
        """Also kills any program that the child has started."""
        if not self.alive:
            return
        self.alive = False
        with suppress(OSError):
            os.killpg(self._child.pid, signal.SIGKILL)
        for channel in self._channels:
            channel.close()
        if self._child.stdin:
            self._child.stdin.close()
        self._reply.cancel()
        self._reap()

    def close(self) -> None:
        """Kills the child, and blocks until it is gone."""
        self.kill()
        self._child.wait()

    def _reap(self) -> None:
        """A process with much memory is slow to go, and other runs must not wait for that."""
        if self._child.poll() is None:
            self._loop.call_later(REAP_POLL_S, self._reap)

    def _on_frame(self, channel: Channel, frame: memoryview) -> None:
        try:
            self._receive(channel, frame)
        except Exception as error:
            self.fail(error)
            self.kill()

    def _on_loss(self) -> None:
        if self.alive:
            self.fail(self._death())
            self.kill()
