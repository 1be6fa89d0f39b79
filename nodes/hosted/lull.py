"""Lets the result of one call share a commit with the start of the next.

Most nodes make one call after another, and a commit is the dearest part of a call. So a node is
told at once that a call has succeeded, and the result is held back from the log until the node's
next question. Nothing that follows from the result can leave before it is on disk, since the next
call waits for its own commit, and the job's end waits for every call.
"""

import asyncio

MAX_LULL_S = 0.01
"""A crash within this time leaves the call in doubt, as if its reply had been that much slower."""


class Lull:
    """The time until the host next asks something for a job."""

    def __init__(self) -> None:
        self._ended = asyncio.Event()
        self._ended.set()
        self._timer: asyncio.TimerHandle | None = None

    def begin(self) -> None:
        """The host has gone on from a call that has succeeded."""
        self._ended.clear()
        self._timer = self._timer or asyncio.get_running_loop().call_later(MAX_LULL_S, self.end)

    async def wait(self) -> None:
        await self._ended.wait()

    def end(self) -> None:
        """Those that wait go on before any task that is started after this."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._ended.set()
