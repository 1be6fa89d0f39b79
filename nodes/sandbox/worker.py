"""The child process that runs V8. It is started as a script, and imports nothing of stepfold's.

The parent sends a turn, and gets back the state in which the turn left its job. In between,
JavaScript may put questions to the parent, and stands still until each is answered.
"""

import asyncio
import os
import resource
import socket
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from py_mini_racer import JSFunction, MiniRacer, init_mini_racer

HEADER = struct.Struct("<I")
MEGABYTE = 2**20
MAX_CONTEXTS = 8
RESERVED_MB = 768
"""What V8 maps for compiled code, and what Python and the empty contexts need."""

BOOT = Path(__file__).with_name("js") / "sandbox" / "boot.js"
STATM = "/proc/self/statm"
IS_LINUX: bool = sys.platform == "linux"


class Channel:
    """Frames of text, to and from the parent."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._reader = self._socket.makefile("rb")

    def send(self, text: str) -> None:
        data = text.encode(errors="replace")
        self._socket.sendall(HEADER.pack(len(data)) + data)

    def receive(self) -> str:
        header = self._reader.read(HEADER.size)
        if not header:
            os._exit(0)
        return self._reader.read(HEADER.unpack(header)[0]).decode()


class Isolate:
    """One workflow's context. Text reaches it through a mailbox: memory that both sides share."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._racer = MiniRacer()
        self._unread = ""
        self._position = 0
        boot = cast(JSFunction, self._racer.eval(BOOT.read_text()))
        self._mailbox = cast(memoryview, boot(self._doorbell()))
        self._lengths = self._mailbox[:8].cast("i")
        self._text = self._mailbox[8:]

    def _doorbell(self) -> JSFunction:
        """A function that holds JavaScript still while `_on_ring` runs.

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
            except (MemoryError, OSError):
                # ctypes would swallow it, and JavaScript go on without its answer.
                os._exit(1)

        object.__setattr__(context, "handle_callback_from_v8", handle)
        with context._register_js_notification(None) as ring:
            return ring

    def _on_ring(self) -> None:
        """The mailbox holds a question, or is empty when the rest of a long text is wanted."""
        if length := self._lengths[0]:
            self._channel.send("?" + str(self._text[: 2 * length], "utf-16-le"))
            self._post(self._channel.receive())
        else:
            self._post_next_part()

    def _post(self, text: str) -> None:
        self._unread, self._position = text, 0
        self._post_next_part()

    def _post_next_part(self) -> None:
        end = self._position + len(self._text) // 4
        part = self._unread[self._position : end].encode("utf-16-le")
        more = end < len(self._unread)
        self._text[: len(part)] = part
        self._lengths[0], self._lengths[1] = len(part) // 2, more
        self._unread, self._position = (self._unread, end) if more else ("", 0)

    def take_turn(self, message: str) -> str:
        self._post(message)
        # Promises run on between two evaluations, so a job that made any needs the second.
        return cast(str, self._racer.eval("stepfold.turn()") or self._racer.eval("stepfold.rest()"))

    def close(self) -> None:
        self._racer.close()


def exit_with_parent() -> None:
    """Standard input ends when the parent does, however it died."""
    os.read(0, 1)
    os._exit(0)


def mapped_mb(statm: int) -> int:
    return int(os.pread(statm, 200, 0).split()[5]) * resource.getpagesize() // MEGABYTE


async def serve(channel: Channel, memory_mb: int) -> None:
    """A coroutine only because mini-racer would otherwise start a thread for its own loop."""
    isolates: dict[str, Isolate] = {}
    statm = os.open(STATM, os.O_RDONLY) if IS_LINUX else None
    channel.send("=")
    while True:
        workflow, _, message = channel.receive().partition("\n")
        isolate = isolates[workflow] = isolates.pop(workflow, None) or Isolate(channel)
        state = isolate.take_turn(message)
        channel.send(state)
        del message
        if state.startswith("~"):
            continue
        if state.startswith("!"):
            isolates.pop(workflow).close()
        # What one job left behind must not count against the next one's limit.
        bloated = statm is not None and mapped_mb(statm) > RESERVED_MB + memory_mb // 4
        while len(isolates) > (0 if bloated else MAX_CONTEXTS):
            isolates.pop(next(iter(isolates))).close()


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
        asyncio.run(serve(Channel(descriptor), memory_mb))
    os._exit(1)


if __name__ == "__main__":
    main()
