"""The parent's end of one host: a Node.js process that does one job at a time."""

import asyncio
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..sdk.errors import Failure, NodeError, NotInstalledError
from ..sdk.permissions import Permissions
from . import limits
from .installation import BASE, EXACT_JSON, SCRIPTS, home, install_command, node_program

HEADER = struct.Struct("<I")
COMPLAINTS = "stderr.txt"
INHERITED = ("LD_LIBRARY_PATH", "NODE_EXTRA_CA_CERTS", "PATH", "TZ")
"""The rest of the environment may hold secrets."""

FONTS = ("/usr/share/fonts", "/usr/local/share/fonts", "/Library/Fonts", "/System/Library/Fonts")
"""Edit Image writes only in a font that it finds there."""

Answerer = Callable[[str, msgspec.Raw], Awaitable[object]]
"""From a question's name and argument to its answer. A `NodeError` is passed on to the node."""

Questions = dict[str, tuple[Any, Callable[[Any], Awaitable[object]]]]
"""By name, the shape of each question's argument, and what answers it."""

_decode = msgspec.json.Decoder(tuple[int, str, msgspec.Raw]).decode


class Process:
    """It is killed if a job ends in any way but by the host's own word."""

    def __init__(self, permissions: Permissions) -> None:
        if (node := node_program()) is None:
            raise NotInstalledError("Node.js", install_command(BASE))
        self._permissions = permissions
        self._packages = home()
        self.alive = True
        self._loop = asyncio.get_running_loop()
        self._scratch = Path(tempfile.mkdtemp(prefix="stepfold-host-")).resolve()
        self._done: asyncio.Future[bytes] = self._loop.create_future()
        self._answerer: Answerer | None = None
        self._answering: set[asyncio.Task[None]] = set()
        self._reading: list[asyncio.Task[None]] = []
        self._writers: list[asyncio.StreamWriter] = []
        self._alarm: asyncio.TimerHandle | None = None

        self._sockets, theirs = zip(socket.socketpair(), socket.socketpair(), strict=True)
        numbers = [each.fileno() for each in theirs]
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        own = {"HOME": self._scratch, "TMPDIR": self._scratch}
        with theirs[0], theirs[1], (self._scratch / COMPLAINTS).open("wb") as complaints:
            self._child = subprocess.Popen(
                [node, *self._confinement(), SCRIPTS / "main.js", *map(str, numbers)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                pass_fds=numbers,
                cwd=self._scratch,
                env=inherited | own | {"STEPFOLD_PACKAGES": self._packages.resolve()},
                start_new_session=True,
            )

    def suits(self, permissions: Permissions) -> bool:
        own = self._permissions
        is_alike = (own.files, own.commands) == (permissions.files, permissions.commands)
        return self.alive and is_alike and self._packages == home()

    def _confinement(self) -> list[str]:
        """Node's permission model holds a node to what the operator allows, whatever it tries."""
        writable = [self._scratch, *(folder.resolve() for folder in self._permissions.files)]
        linked = (self._packages / "node_modules").resolve().parent
        code = dict.fromkeys([SCRIPTS, EXACT_JSON, self._packages.resolve(), linked])
        fonts = FONTS if self._permissions.commands else ()
        return [
            "--permission",
            *(f"--allow-fs-read={each}" for each in (*code, *fonts, *writable)),
            *(f"--allow-fs-write={each}" for each in writable),
            *(["--allow-child-process"] if self._permissions.commands else []),
        ]

    async def connect(self) -> None:
        """Returns once the host is ready."""
        for each in self._sockets:
            reader, writer = await asyncio.open_unix_connection(sock=each)
            self._writers.append(writer)
            self._reading.append(asyncio.create_task(self._read(reader, writer)))
        await self._finish()

    async def perform(self, job: object, answerer: Answerer) -> bytes:
        """The job's outcome, as JSON."""
        self._done, self._answerer = self._loop.create_future(), answerer
        _send(self._writers[0], {"job": job})
        return await self._finish()

    def notify(self, name: str, value: object = None) -> None:
        """Tells the job that is under way, if one is."""
        if not self._done.done():
            _send(self._writers[0], {"notice": name, "value": value})

    async def _finish(self) -> bytes:
        self._watch()
        try:
            return await self._done
        except BaseException:
            self.kill()
            raise
        finally:
            self._answerer = None
            self._watch()

    def _watch(self) -> None:
        """The time limit runs only while the host is not waiting for stepfold."""
        if self._alarm:
            self._alarm.cancel()
        if not (self._done.done() or self._answering):
            seconds = limits.silence_seconds() if self._answerer else limits.START_SECONDS
            hung = NodeError(
                f"The node gave no sign of life for {seconds} s, so its host was stopped",
                description="STEPFOLD_NODE_TIMEOUT sets that limit",
            )
            self._alarm = self._loop.call_later(seconds, self.fail, hung)

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                (length,) = HEADER.unpack(await reader.readexactly(HEADER.size))
                self._receive(writer, *_decode(await reader.readexactly(length)))
        except (asyncio.IncompleteReadError, ConnectionError, msgspec.DecodeError):
            self.fail(NodeError(self._cause_of_death()))
            self.kill()

    def _cause_of_death(self) -> str:
        """What it printed is told only before its first job, when it can hold nobody's data."""
        if self._answerer:
            return "The node's host died, perhaps for want of memory"
        with suppress(OSError):
            lines = (self._scratch / COMPLAINTS).read_text(errors="replace").splitlines()
            return next((line for line in lines if "Error" in line), "It ended without a word")
        return "It ended without a word"

    def _receive(
        self, writer: asyncio.StreamWriter, number: int, name: str, argument: msgspec.Raw
    ) -> None:
        if name == "crashed":
            cause = msgspec.json.decode(argument, type=Failure).message
            self.fail(NodeError(f"The node crashed: {cause}"))
        elif name == "done" and not self._done.done():
            self._done.set_result(bytes(argument))
        elif self._answerer:
            task = asyncio.create_task(_answer(writer, number, self._answerer(name, argument)))
            self._answering.add(task)
            task.add_done_callback(self._answered)
            self._watch()

    def _answered(self, task: asyncio.Task[None]) -> None:
        self._answering.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)
        self._watch()

    def fail(self, error: BaseException) -> None:
        """Ends the job with that error."""
        if not self._done.done():
            self._done.set_exception(error)

    def kill(self) -> None:
        if not self.alive:
            return
        self.alive = False
        with suppress(OSError):
            os.killpg(self._child.pid, signal.SIGKILL)  # with any program that a node has started
        for task in (*self._answering, *self._reading):
            task.cancel()
        for each in (*self._writers, *self._sockets[len(self._writers) :]):
            each.close()
        self._done.cancel()
        self._child.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


async def started(permissions: Permissions) -> Process:
    """A host that is ready. The caller must kill it."""
    try:
        host = Process(permissions)
        try:
            await host.connect()
        except BaseException:
            host.kill()
            raise
    except (NodeError, OSError) as error:
        raise NodeError(
            "The host for n8n's nodes could not start",
            description=f"{error}. Try deleting {home()} and installing the nodes again",
        ) from None
    return host


async def _answer(writer: asyncio.StreamWriter, number: int, answer: Awaitable[object]) -> None:
    try:
        _send(writer, {"id": number, "value": await answer})
    except NodeError as error:
        _send(writer, {"id": number, "error": error.failure})


def _send(writer: asyncio.StreamWriter, message: dict[str, Any]) -> None:
    data = msgspec.json.encode(message)
    writer.write(HEADER.pack(len(data)) + data)
