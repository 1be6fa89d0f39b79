"""Runs a program so that it, and whatever it starts, cannot outlive the attempt or stepfold.

It uses `Popen`, since uvloop's own processes have no process group, and sockets for pipes.
"""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from msgspec import Struct

from ...processes.cpu_limit import CpuLimit
from ...sdk.errors import NodeError
from ...sdk.tasks import cancel_and_wait

SHELL = "/bin/sh"

_GUARD = "read -r _ || kill -KILL 0"
"""Leads the program's process group. If its input ends with no line, as it does when stepfold
dies, it kills the group."""

FIRST_POLL_S = 0.001
LAST_POLL_S = 0.05


class Ended(Struct, frozen=True):
    status: int
    """The exit code, or minus the number of the signal that ended the program."""
    stdout: bytearray
    stderr: bytearray
    stopped: str | None
    """Which limit the program was killed for, in words."""

    @property
    def fault(self) -> str | None:
        """What went wrong, as the rest of a sentence about the program."""
        if self.stopped:
            return self.stopped
        if self.status < 0:
            return f"was ended by a signal ({signal.strsignal(-self.status)})"
        return f"ended with exit code {self.status}" if self.status else None


class _Output(asyncio.Protocol):
    def __init__(self, max_bytes: int, stop: Callable[[str], None]) -> None:
        self.data = bytearray()
        self.closed = asyncio.Event()
        self._max_bytes = max_bytes
        self._stop = stop

    def data_received(self, data: bytes) -> None:
        if len(self.data) + len(data) > self._max_bytes:
            self._stop(f"wrote more than {self._max_bytes >> 20} MiB")
        else:
            self.data += data

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run_process(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    *,
    max_output_bytes: int,
    max_cpu_seconds: float | None = None,
    stdin: Iterable[bytes] = (),
) -> Ended:
    """Waits until the program has exited and closed its output. What a program that ends by
    itself has sent to the background is left running."""
    loop = asyncio.get_running_loop()
    limits_passed: list[str] = []

    def stop(why: str) -> None:
        limits_passed.append(why)
        for output in outputs:
            output.closed.set()

    outputs = [_Output(max_output_bytes, stop) for _ in range(2)]
    async with AsyncExitStack() as stack:
        guard = _start([SHELL, "-c", _GUARD], PIPE, DEVNULL, process_group=0)
        stack.callback(_end, guard, is_leader=True)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        with theirs:
            program = _start(
                arguments, theirs.fileno(), PIPE, env=environment, process_group=guard.pid
            )
        stack.callback(_end, program)  # by its own id, since it may have left the group
        for output, pipe in zip(outputs, (program.stdout, program.stderr), strict=True):
            reading, _ = await loop.connect_read_pipe(lambda each=output: each, pipe)
            stack.callback(reading.close)
        if max_cpu_seconds is not None:
            stack.enter_context(CpuLimit(program.pid, max_cpu_seconds, stop))
        # In the background, since a program that is stopped may never have read it all.
        stack.push_async_callback(cancel_and_wait, asyncio.create_task(_feed(ours, stdin)))
        for output in outputs:
            await output.closed.wait()
        await _exit_of(program, unless=limits_passed)
        if not limits_passed:
            guard.communicate(b"\n")
    stdout, stderr = (output.data for output in outputs)
    return Ended(program.returncode, stdout, stderr, next(iter(limits_passed), None))


async def _feed(program: socket.socket, pieces: Iterable[bytes]) -> None:
    with suppress(OSError):  # it need not read its input
        program.setblocking(False)
        for piece in pieces:
            await asyncio.get_running_loop().sock_sendall(program, piece)
        program.shutdown(socket.SHUT_WR)


def _start(arguments: Sequence[str], stdin: int, output: int, **options: Any) -> Popen[Any]:
    try:
        return Popen(arguments, stdin=stdin, stdout=output, stderr=output, **options)
    except (OSError, ValueError) as error:
        raise NodeError(f"Cannot start {arguments[0]}: {error}") from None


async def _exit_of(program: Popen[bytes], unless: Sequence[str]) -> None:
    """A program that has closed its output has nearly always exited."""
    pause_s = FIRST_POLL_S
    while not unless and program.poll() is None:
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, LAST_POLL_S)


def _end(process: Popen[bytes], *, is_leader: bool = False) -> None:
    if process.returncode is not None:
        return
    if is_leader:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    else:
        process.kill()
        process.wait()
