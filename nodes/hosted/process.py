"""The hosts, as the parent sees them. A host is a Node.js process that runs `js/main.js`.

Jobs that reach the outside only through stepfold share a host, since they mostly wait. If such a
host dies or is stuck, none of its jobs fails. They are *displaced*: each runs again from its start,
and the journal answers the calls that it has made. Only a job that is alone is ever blamed.
"""

import asyncio
import shutil
import subprocess
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import msgspec

from ..processes.child import Channel, ChildProcess, inherited
from ..processes.cpu_limit import cpu_seconds
from ..processes.nodejs import node_program
from ..sdk.errors import Failure, NodeError, NotInstalledError
from ..sdk.tasks import Tasks
from . import limits
from .confinement import Confinement
from .installation import BASE, SCRIPTS, home, install_command

STDERR_FILE = "stderr.txt"
TICK_S = 0.25

Answerer = Callable[[str, msgspec.Raw], Awaitable[object]]
"""From a question's name and argument to its answer. A `NodeError` is passed on to the node."""

Questions = dict[str, tuple[Any, Callable[[Any], Awaitable[object]]]]
"""By name, the shape of each question's argument, and what answers it."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[int, int, str, msgspec.Raw]).decode
_TOO_LATE = _encode({"error": Failure("The node has finished")})


class Displaced(NodeError):
    """The job has lost a host that it shared, perhaps through another's fault. It may run again."""

    def __init__(self, *, is_suspect: bool) -> None:
        super().__init__("The node's host was stopped")
        self.is_suspect = is_suspect
        """Its code may have been running at the time."""


class _Job:
    def __init__(self, answerer: Answerer) -> None:
        self.answerer = answerer
        self.outcome: asyncio.Future[bytes] = asyncio.Future()
        self.answering = Tasks()
        self.silent_s = 0.0
        self.blocked_s: float | None = None
        """For how long the whole host has stood still for one of this job's questions."""
        self.answered_after: object = None
        """The ping that was open when it was last sent an answer."""

    def end(self, error: BaseException) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error)


class HostProcess(ChildProcess):
    """It does any number of jobs at once. Its second channel is for questions on which it blocks.

    Its limits are counted in ticks of the event loop, so they stand still while the loop does.
    """

    def __init__(self, confinement: Confinement) -> None:
        if (node := node_program()) is None:
            raise NotInstalledError("Node.js", install_command(BASE))
        self.setup = confinement
        self._scratch = scratch = Path(tempfile.mkdtemp(prefix="stepfold-host-")).resolve()
        self._jobs: dict[int, _Job] = {}
        self._numbers = count(1)
        self._is_shared = False
        """Since it was last empty, it has had several jobs at once."""
        self._is_spoiled = False
        """A job was given up halfway, and may have left anything behind."""
        self._pong: asyncio.Future[None] | None = None
        self._stuck_s = self._cpu_s = 0.0
        self._ticker: asyncio.TimerHandle | None = None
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

    async def perform(self, order: object, answerer: Answerer) -> bytes:
        """The job's outcome, as JSON."""
        if not self.alive:
            raise Displaced(is_suspect=False)
        self._is_shared = bool(self._jobs)
        job = self._jobs[number := next(self._numbers)] = _Job(answerer)
        self._ticker = self._ticker or self._loop.call_later(TICK_S, self._tick)
        try:
            self._send({"job": number, "order": order})
            return await job.outcome
        except BaseException:
            self._is_spoiled = True
            job.answering.cancel()
            self._send({"job": number, "isDropped": True})
            raise
        finally:
            del self._jobs[number]
            if self._is_spoiled and not self._jobs:
                self.kill()

    def is_crowded(self) -> bool:
        return len(self._jobs) > 1

    def ping(self) -> asyncio.Future[None]:
        """It is done once the host is free to take a job, or has died. Never cancel it."""
        if self._pong is None:
            self._pong = self._loop.create_future()
            self._stuck_s = 0
            self._send({"isPing": True})
        return self._pong

    def notify(self, name: str, value: object = None) -> None:
        """Tells the job that has the host to itself, if it is under way."""
        if self._jobs:
            self._send({"notice": name, "value": value})

    def fail(self, error: BaseException) -> None:
        """Ends every job. Among several, nobody knows whose fault it is."""
        super().fail(error)
        for job in self._jobs.values():
            is_unaware = self._pong is not None and job.answered_after is self._pong
            is_suspect = not (job.answering or is_unaware)
            job.end(Displaced(is_suspect=is_suspect) if self._is_shared else error)

    def kill(self) -> None:
        super().kill()
        for job in self._jobs.values():
            job.outcome.cancel()
        if self._ticker:
            self._ticker.cancel()
        self._note_pong()
        self._child.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _send(self, message: object) -> None:
        self._channels[0].send(_encode(message))

    # What the host says

    def _receive(self, channel: Channel, frame: memoryview) -> None:
        try:
            job_number, number, name, argument = _decode(bytes(frame))
        except msgspec.DecodeError:
            raise self._death() from None
        job, is_blocking = self._jobs.get(job_number), channel is self._channels[1]
        if name == "ready":
            self._reply.set_result(b"")
        elif name == "pong":
            self._note_pong()
        elif job is None or job.outcome.done():
            if is_blocking:
                channel.send(_TOO_LATE)
        elif name == "done":
            job.outcome.set_result(bytes(argument))
        elif name == "crashed":
            cause = msgspec.json.decode(argument, type=Failure).message
            job.end(NodeError(f"The node crashed: {cause}"))
        else:
            task = job.answering.start(_answer(channel, job, number, name, argument))
            task.add_done_callback(partial(self._answered, job, is_blocking))
            if is_blocking:
                job.blocked_s = 0

    def _answered(self, job: _Job, was_blocking: bool, task: asyncio.Task[None]) -> None:
        job.silent_s, job.answered_after = 0, None if was_blocking else self._pong
        if not task.cancelled() and (error := task.exception()):
            job.end(error)
        if was_blocking and (task.cancelled() or task.exception()):
            # A job that is alone is stopped with its host, and so never goes on unanswered.
            if self._is_shared:
                self._channels[1].send(_TOO_LATE)
        elif was_blocking:
            job.blocked_s = None

    def _note_pong(self) -> None:
        if self._pong:
            self._pong.set_result(None)
            self._pong = None

    def _death(self) -> NodeError:
        """What it printed is told only before its first job, when it can hold nobody's data."""
        if self._jobs:
            return NodeError("The node's host died, perhaps for want of memory")
        lines: list[str] = []
        with suppress(OSError):
            lines = (self._scratch / STDERR_FILE).read_text(errors="replace").splitlines()
        return NodeError(
            next((line for line in lines if "Error" in line), "It ended without a word")
        )

    # The limits

    def _tick(self) -> None:
        self._ticker = self._loop.call_later(TICK_S, self._tick) if self._jobs else None
        if not (self._is_shared and self._pong):
            for job in self._jobs.values():
                _count_silence(job)
        if self._is_shared and self._jobs:
            self._keep_moving()

    def _keep_moving(self) -> None:
        """No job may keep the others from their replies, by computing or by a slow expression."""
        for job in self._jobs.values():
            if job.blocked_s is not None and job.answering:
                job.blocked_s += TICK_S
                if job.blocked_s > limits.MAX_BLOCKED_S:
                    job.end(Displaced(is_suspect=True))
        before, self._cpu_s = self._cpu_s, cpu_seconds(self._child.pid)
        self._stuck_s += min(self._cpu_s - before, TICK_S)
        self.ping()
        if self._stuck_s > limits.MAX_STUCK_S:
            self.fail(self._death())
            self.kill()


def _count_silence(job: _Job) -> None:
    job.silent_s += 0 if job.answering else TICK_S
    if job.silent_s > (seconds := limits.silence_seconds()):
        said = f"The node gave no sign of life for {seconds} s, so it was stopped"
        job.end(NodeError(said, description="STEPFOLD_NODE_TIMEOUT sets that limit"))


async def start_host(confinement: Confinement) -> HostProcess:
    """A host that is ready. The caller must kill it."""
    try:
        host = HostProcess(confinement)
        async with asyncio.timeout(limits.START_SECONDS):
            await host.connect()
    except (NodeError, OSError) as error:
        raise NodeError(
            "The host for n8n's nodes could not start",
            description=f"{str(error) or 'It took too long'}. "
            f"Try deleting {home()} and installing the nodes again",
        ) from None
    return host


async def _answer(channel: Channel, job: _Job, number: int, name: str, asked: msgspec.Raw) -> None:
    try:
        channel.send(_encode({"id": number, "value": await job.answerer(name, asked)}))
    except Displaced:
        raise
    except NodeError as error:
        channel.send(_encode({"id": number, "error": error.failure}))
