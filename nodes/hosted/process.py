"""The hosts, as the parent sees them. A host is a Node.js process that runs `js/main.js`."""

import asyncio
import shutil
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ..processes.child import Channel, ChildProcess, inherited
from ..processes.nodejs import node_program
from ..processes.pool import PoolLimits, ProcessPool
from ..sdk.errors import Failure, NodeError, NotInstalledError
from ..sdk.permissions import Permissions
from . import limits
from .installation import BASE, EXACT_JSON, SCRIPTS, home, install_command

STDERR_FILE = "stderr.txt"

FONTS = ("/usr/share/fonts", "/usr/local/share/fonts", "/Library/Fonts", "/System/Library/Fonts")
"""Edit Image writes only in a font that it finds there."""

Answerer = Callable[[str, msgspec.Raw], Awaitable[object]]
"""From a question's name and argument to its answer. A `NodeError` is passed on to the node."""

Questions = dict[str, tuple[Any, Callable[[Any], Awaitable[object]]]]
"""By name, the shape of each question's argument, and what answers it."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[int, str, msgspec.Raw]).decode


class Confinement(Struct, frozen=True):
    """Node's permission model holds a node to what the operator allows, whatever it tries."""

    packages: Path
    files: tuple[Path, ...]
    commands: bool

    @classmethod
    def of(cls, permissions: Permissions) -> "Confinement":
        return cls(home(), tuple(permissions.files), permissions.commands)

    def flags(self, scratch: Path) -> list[str]:
        writable = [scratch, *(folder.resolve() for folder in self.files)]
        linked = (self.packages / "node_modules").resolve().parent
        code = dict.fromkeys([SCRIPTS, EXACT_JSON, self.packages.resolve(), linked])
        fonts = FONTS if self.commands else ()
        return [
            "--permission",
            *(f"--allow-fs-read={each}" for each in (*code, *fonts, *writable)),
            *(f"--allow-fs-write={each}" for each in writable),
            *(["--allow-child-process"] if self.commands else []),
        ]


class HostProcess(ChildProcess):
    """Its second channel is for questions on which the node blocks."""

    def __init__(self, confinement: Confinement) -> None:
        if (node := node_program()) is None:
            raise NotInstalledError("Node.js", install_command(BASE))
        self.setup = confinement
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="stepfold-host-")).resolve()
        self._answerer: Answerer | None = None
        self._answering: set[asyncio.Task[None]] = set()
        self._alarm: asyncio.TimerHandle | None = None
        packages = confinement.packages.resolve()
        own = {"HOME": scratch, "TMPDIR": scratch, "STEPFOLD_PACKAGES": packages}
        with (scratch / STDERR_FILE).open("wb") as stderr:
            super().__init__(
                [node, *confinement.flags(scratch), SCRIPTS / "main.js"],
                channels=2,
                stdin=subprocess.DEVNULL,
                stderr=stderr,
                cwd=scratch,
                env=inherited("NODE_EXTRA_CA_CERTS", "PATH") | own,
            )
        self._set_alarm(limits.START_SECONDS)

    async def perform(self, job: object, answerer: Answerer) -> bytes:
        """The job's outcome, as JSON."""
        self._answerer = answerer
        self._set_alarm(limits.silence_seconds())
        try:
            return await self._request(_encode({"job": job}))
        finally:
            self._answerer = None

    def notify(self, name: str, value: object = None) -> None:
        """Tells the job that is under way, if one is."""
        if not self._reply.done():
            self._channels[0].send(_encode({"notice": name, "value": value}))

    def kill(self) -> None:
        super().kill()
        self._set_alarm(None)
        for task in self._answering:
            task.cancel()
        self._child.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _set_alarm(self, seconds: int | None) -> None:
        """The time limit runs only while the host is not waiting for stepfold."""
        if self._alarm:
            self._alarm.cancel()
        if seconds and not self._answering:
            hung = NodeError(
                f"The node gave no sign of life for {seconds} s, so its host was stopped",
                description="STEPFOLD_NODE_TIMEOUT sets that limit",
            )
            self._alarm = self._loop.call_later(seconds, self.fail, hung)

    def _receive(self, channel: Channel, frame: memoryview) -> None:
        try:
            number, name, argument = _decode(bytes(frame))
        except msgspec.DecodeError:
            raise self._death() from None
        if name == "crashed":
            cause = msgspec.json.decode(argument, type=Failure).message
            raise NodeError(f"The node crashed: {cause}")
        if name == "done" and not self._reply.done():
            self._reply.set_result(bytes(argument))
            self._set_alarm(None)
        elif self._answerer:
            task = asyncio.create_task(_answer(channel, number, self._answerer(name, argument)))
            self._answering.add(task)
            task.add_done_callback(self._answered)
            self._set_alarm(None)

    def _answered(self, task: asyncio.Task[None]) -> None:
        self._answering.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)
        if not self._reply.done():
            self._set_alarm(limits.silence_seconds())

    def _death(self) -> NodeError:
        """What it printed is told only before its first job, when it can hold nobody's data."""
        if self._answerer:
            return NodeError("The node's host died, perhaps for want of memory")
        lines: list[str] = []
        with suppress(OSError):
            lines = (self._scratch / STDERR_FILE).read_text(errors="replace").splitlines()
        return NodeError(
            next((line for line in lines if "Error" in line), "It ended without a word")
        )


class HostPool(ProcessPool[HostProcess]):
    """It has one more host for brief jobs, so that no caller waits for slow nodes."""

    def __init__(self) -> None:
        most = limits.most_hosts()
        own = PoolLimits(
            max_processes=most + 1, max_long_jobs=most, quick_processes=1, slow_s=0.1, idle_s=300
        )
        super().__init__(start_host, own)


async def start_host(confinement: Confinement) -> HostProcess:
    """A host that is ready. The caller must kill it."""
    try:
        host = HostProcess(confinement)
        await host.connect()
    except (NodeError, OSError) as error:
        raise NodeError(
            "The host for n8n's nodes could not start",
            description=f"{error}. Try deleting {home()} and installing the nodes again",
        ) from None
    return host


async def _answer(channel: Channel, number: int, answer: Awaitable[object]) -> None:
    try:
        channel.send(_encode({"id": number, "value": await answer}))
    except NodeError as error:
        channel.send(_encode({"id": number, "error": error.failure}))
