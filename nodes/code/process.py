"""Runs a program so that it, and whatever it starts, cannot outlive the attempt or stepfold."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from subprocess import DEVNULL

from msgspec import Struct

from ..errors import NodeError

SHELL = "/bin/sh"

_GUARD = "read -r _ || kill -KILL 0"
"""Leads the program's process group. If its input ends with no line, as it does when stepfold
dies, it kills the group."""

_STDIN, _STDOUT, _STDERR = 0, 1, 2


class Ended(Struct, frozen=True):
    status: int
    """The exit code, or minus the number of the signal that ended the program."""
    stdout: bytes
    stderr: bytes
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


class _Watch(asyncio.SubprocessProtocol):
    def __init__(self, max_output_bytes: int) -> None:
        self.output = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self.stopped: str | None = None
        self.over = asyncio.Event()
        self.exited = asyncio.Event()
        self._max_output_bytes = max_output_bytes

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why
        self.over.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.output[fd]) + len(data) > self._max_output_bytes:
            self.stop(f"wrote more than {self._max_output_bytes >> 20} MiB")
        else:
            self.output[fd] += data

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.over.set()


async def run_process(
    arguments: Sequence[str],
    environment: Mapping[str, str],
    *,
    max_output_bytes: int,
    max_seconds: float | None = None,
    stdin: bytes = b"",
) -> Ended:
    """Waits until the program has exited and closed its output. What a program that ends by
    itself has sent to the background is left running."""
    loop = asyncio.get_running_loop()
    watch = _Watch(max_output_bytes)
    try:
        guard = await asyncio.create_subprocess_shell(
            _GUARD, stdin=asyncio.subprocess.PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0
        )
    except OSError as error:
        raise NodeError(f"Cannot start {SHELL}: {error}") from None
    try:
        program, _ = await loop.subprocess_exec(
            lambda: watch, *arguments, env=environment, process_group=guard.pid
        )
    except BaseException as error:
        await _kill_group(guard)
        if isinstance(error, OSError | ValueError):
            raise NodeError(f"Cannot start {arguments[0]}: {error}") from None
        raise

    with closing(program):
        try:
            _feed(program, stdin)
            await asyncio.wait_for(watch.over.wait(), max_seconds)
        except TimeoutError:
            watch.stop(f"ran for more than {max_seconds:g} seconds")
        finally:
            if watch.over.is_set() and not watch.stopped:
                await guard.communicate(b"\n")
            else:
                await _kill_group(guard, program.get_pid() if not watch.exited.is_set() else None)
                await watch.exited.wait()
        stdout, stderr = (bytes(watch.output[fd]) for fd in (_STDOUT, _STDERR))
        return Ended(program.get_returncode() or 0, stdout, stderr, watch.stopped)


def _feed(program: asyncio.SubprocessTransport, data: bytes) -> None:
    pipe = program.get_pipe_transport(_STDIN)
    assert isinstance(pipe, asyncio.WriteTransport)
    pipe.write(data)
    pipe.write_eof()


async def _kill_group(guard: asyncio.subprocess.Process, program: int | None = None) -> None:
    """The program is also killed by its own id, since it may have left the group."""
    with suppress(ProcessLookupError):
        os.killpg(guard.pid, signal.SIGKILL)
    if program:
        with suppress(ProcessLookupError):
            os.kill(program, signal.SIGKILL)
    await guard.communicate(b"")
