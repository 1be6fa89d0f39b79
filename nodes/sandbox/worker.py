"""The child process that runs V8. It is started as a script, and imports nothing of stepfold's.

The parent sends a turn, and gets back the state in which the turn left its job. In between,
JavaScript may put questions to the parent, and stands still until each is answered.

A job that waits stays in its context while other jobs take their turns. The worker may forget such
a job at any time, since the parent can replay it.
"""

import asyncio
import json
import os
import resource
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, cast

from py_mini_racer import JSFunction, MiniRacer, init_mini_racer

HEADER = struct.Struct("<I")
REPORT = struct.Struct("<cd?")
"""A reply begins with "=", the CPU time that the process has used, and whether it is full."""
MEGABYTE = 2**20
MAX_IDLE_CONTEXTS = 8
RESERVED_MB = 768
"""What V8 maps for compiled code, and what Python and the empty contexts need."""

BOOT = Path(__file__).with_name("js") / "sandbox" / "boot.js"
STATM = "/proc/self/statm"
IS_LINUX: bool = sys.platform == "linux"

READ_ON, WRITE_ON, QUESTION, WAITING, ENDED, CLEAN, SPOILED = range(7)
"""Why JavaScript rings. boot.js explains each."""


class Channel:
    """Frames of text, to and from the parent."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._reader = self._socket.makefile("rb")

    def send(self, head: bytes, text: str) -> None:
        data = text.encode(errors="replace")
        self._socket.sendall(HEADER.pack(len(head) + len(data)) + head + data)

    def receive(self) -> str:
        header = self._reader.read(HEADER.size)
        if not header:
            os._exit(0)
        return self._reader.read(HEADER.unpack(header)[0]).decode()


class Turn(NamedTuple):
    workflow: str
    job: int
    resumes: bool
    messages: str


class Isolate:
    """One workflow's context. Text crosses through a mailbox: memory that both sides share."""

    def __init__(self, worker: "Worker") -> None:
        self.jobs: set[int] = set()
        """Those that wait in it."""
        self.dropped: list[int] = []
        """Those that it has yet to be told to forget."""
        self._worker = worker
        self._racer = MiniRacer()
        self._unread = ""
        self._position = 0
        self._written = bytearray()
        boot = cast(JSFunction, self._racer.eval(BOOT.read_text()))
        self._mailbox = cast(memoryview, boot(self._doorbell()))
        self._numbers = self._mailbox[:8].cast("i")
        self._text = self._mailbox[8:]

    def _doorbell(self) -> JSFunction:
        """A function that holds JavaScript still while `_on_ring` runs, in V8's own thread.

        mini-racer's own callbacks only give promises, and `$('Node').item` cannot await. So this
        takes over the hook beneath them, which is why its version is pinned.
        """
        context: Any = self._racer._ctx  # pyright: ignore[reportPrivateUsage]
        handle_result = context.handle_callback_from_v8

        def handle(callback_id: int, value: object) -> None:
            if not callback_id:
                handle_result(callback_id, value)
                return
            try:
                context._wrap_raw_handle(value)
                self._on_ring()
            except Exception:
                # ctypes would swallow it, and JavaScript go on without its answer.
                os._exit(1)

        object.__setattr__(context, "handle_callback_from_v8", handle)
        with context._register_js_notification(None) as ring:
            return ring

    def _on_ring(self) -> None:
        length, reason = self._numbers
        if reason == READ_ON:
            self._post_next_part()
            return
        self._written += self._text[: 2 * length]
        self._numbers[0] = self._numbers[1] = 0
        if reason != WRITE_ON:
            text, self._written = self._written.decode("utf-16-le", "replace"), bytearray()
            self._worker.hear(self, reason, text)

    def post(self, text: str) -> None:
        self._unread, self._position = text, 0
        self._post_next_part()

    def _post_next_part(self) -> None:
        end = self._position + len(self._text) // 4
        part = self._unread[self._position : end].encode("utf-16-le")
        more = end < len(self._unread)
        self._text[: len(part)] = part
        self._numbers[0], self._numbers[1] = len(part) // 2, more
        self._unread, self._position = (self._unread, end) if more else ("", 0)

    def post_turn(self, turn: Turn) -> None:
        dropped, self.dropped = self.dropped, []
        self.post(f"[{turn.job},{dropped},{turn.messages}]")

    def serve(self) -> None:
        """The context rings for a turn, and goes on to take turns until it is posted none."""
        self._racer.eval("stepfold.serve()")

    def close(self) -> None:
        self._racer.close()


class Worker:
    """A context keeps serving for as long as the turns are its own, which saves a change of threads
    for each. The main thread only opens, closes and changes contexts. One of them runs at a time.
    """

    def __init__(self, channel: Channel, memory_mb: int) -> None:
        self._channel = channel
        self._bloated_mb = RESERVED_MB + memory_mb // 4
        self._statm = os.open(STATM, os.O_RDONLY) if IS_LINUX else None
        self._shared: dict[str, Isolate] = {}
        """By workflow, with the one that was used last at the end."""
        self._homes: dict[int, Isolate] = {}
        """By waiting job."""
        self._open: list[Isolate] = []
        self._workflow, self._job = "", 0
        """Of the turn that is being taken."""
        self._next: Turn | None = None
        self._is_bloated = False
        self._handed_back = threading.Semaphore(0)

    async def serve(self) -> None:
        """A coroutine only because mini-racer would otherwise start a thread for its own loop."""
        self._reply("")
        while True:
            turn = self._next = self._next or self._receive()
            if not turn.resumes:
                isolate = self._shared.pop(turn.workflow, None) or self._open_isolate()
                self._shared[turn.workflow] = isolate
            (self._homes[turn.job] if turn.resumes else self._shared[turn.workflow]).serve()
            self._handed_back.acquire()
            self._close_unused()

    def hear(self, isolate: Isolate, reason: int, text: str) -> None:
        """Posts the answer to what a context has said, if there is one."""
        if reason == QUESTION:
            self._channel.send(b"?", text)
            isolate.post(self._channel.receive())
        elif reason in (WAITING, ENDED):
            self._note_state(isolate, is_waiting=reason == WAITING)
            self._reply(text)
        elif reason == CLEAN:
            self._post_next_turn(isolate)
        else:
            assert reason == SPOILED
            self._give_up(isolate)
            self._handed_back.release()

    def _post_next_turn(self, isolate: Isolate) -> None:
        if not self._is_bloated:
            self._next = self._next or self._receive()
        if (turn := self._next) and isolate is (
            self._homes[turn.job] if turn.resumes else self._shared.get(turn.workflow)
        ):
            self._workflow, self._job, self._next = turn.workflow, turn.job, None
            isolate.post_turn(turn)
        else:
            self._handed_back.release()

    def _note_state(self, isolate: Isolate, *, is_waiting: bool) -> None:
        job, was_bloated = self._job, self._is_bloated
        self._is_bloated = self._mapped_mb() > self._bloated_mb
        if is_waiting:
            self._homes[job] = isolate
            isolate.jobs.add(job)
            return
        self._forget(job)
        # What one job has left behind must not count against the next one's limit.
        if self._is_bloated and not was_bloated:
            for other in list(self._homes):
                self._forget(other)

    def _give_up(self, isolate: Isolate) -> None:
        """Only the job that has spoiled a context may go on in it."""
        for other in isolate.jobs - {self._job}:
            self._forget(other)
        if self._shared.get(self._workflow) is isolate:
            del self._shared[self._workflow]

    def _receive(self) -> Turn:
        """The next that can be taken. That of a job which has been forgotten gets no state."""
        while True:
            head, _, messages = self._channel.receive().partition("\n")
            workflow, job, resumes, dropped = json.loads(head)
            for each in dropped:
                if home := self._forget(each):
                    home.dropped.append(each)
            if not resumes or job in self._homes:
                return Turn(workflow, job, resumes, messages)
            self._reply("")

    def _reply(self, states: str) -> None:
        is_full = self._is_bloated and bool(self._homes)
        self._channel.send(REPORT.pack(b"=", time.process_time(), is_full), states)

    def _forget(self, job: int) -> Isolate | None:
        if home := self._homes.pop(job, None):
            home.jobs.remove(job)
        return home

    def _open_isolate(self) -> Isolate:
        self._open.append(Isolate(self))
        return self._open[-1]

    def _close_unused(self) -> None:
        idle = [workflow for workflow, isolate in self._shared.items() if not isolate.jobs]
        for workflow in idle if self._is_bloated else idle[:-MAX_IDLE_CONTEXTS]:
            del self._shared[workflow]
        for isolate in list(self._open):
            if not isolate.jobs and isolate not in self._shared.values():
                self._open.remove(isolate)
                isolate.close()
        self._is_bloated &= bool(self._homes)

    def _mapped_mb(self) -> int:
        if self._statm is None:
            return 0
        return int(os.pread(self._statm, 200, 0).split()[5]) * resource.getpagesize() // MEGABYTE


def exit_with_parent() -> None:
    """Standard input ends when the parent does, however it died."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    memory_mb, descriptor = map(int, sys.argv[1:])
    threading.Thread(target=exit_with_parent, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if IS_LINUX:
        limit = (RESERVED_MB + memory_mb) * MEGABYTE
        if (ceiling := resource.getrlimit(resource.RLIMIT_DATA)[1]) != resource.RLIM_INFINITY:
            limit = min(limit, ceiling)  # which a process may not raise
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    init_mini_racer(flags=["--single-threaded", f"--max-old-space-size={memory_mb}"])
    # Python's errors are still shown, but not V8's last words on running out of memory.
    sys.stderr = os.fdopen(os.dup(2), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with suppress(MemoryError, OSError):
        asyncio.run(Worker(Channel(descriptor), memory_mb).serve())
    os._exit(1)


if __name__ == "__main__":
    main()
