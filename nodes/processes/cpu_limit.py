"""Limits the time for which a child process computes.

Only the child's own CPU time counts, so a busy parent or a busy machine costs it nothing.
"""

import asyncio
from collections.abc import Callable

LOOK_EVERY_S = 1.0
SHORTEST_PAUSE_S = 0.02
MIN_IDLE_S = 30.0
"""A process may also spend as long as its limit without computing, and at least so long."""


class CpuLimit:
    """While it is entered, it calls `stop` if the process passes the limit, with the rest of a
    sentence that says how. A process that ends in its first second is never looked at."""

    def __init__(
        self,
        pid: int,
        seconds: float,
        stop: Callable[[str], None],
        used_s: float = 0,
        counted_s: float = 0,
    ) -> None:
        """The process has used `used_s` so far, of which `counted_s` count towards the limit."""
        self._pid = pid
        self._seconds = seconds
        self._stop = stop
        self._used_s = used_s
        self._end_s = used_s - counted_s + seconds
        self._idle_s = 0.0
        self.is_excused = False
        """The process waits for its parent, so it is not stuck."""

    def __enter__(self) -> "CpuLimit":
        self._look_later()
        return self

    def __exit__(self, *_: object) -> None:
        self._next_look.cancel()

    def _look_later(self) -> None:
        pause_s = min(max(self._end_s - self._used_s, SHORTEST_PAUSE_S), LOOK_EVERY_S)
        self._next_look = asyncio.get_running_loop().call_later(pause_s, self._look, pause_s)

    def _look(self, pause_s: float) -> None:
        """It counts the pause that it asked for. If that took longer, the parent was busy."""
        used_s = cpu_seconds(self._pid)
        if used_s > self._used_s:
            self._used_s = used_s
        elif not self.is_excused:
            self._idle_s += pause_s
        if self._used_s >= self._end_s:
            self._stop(ran_past(self._seconds))
        elif self._idle_s >= max(self._seconds, MIN_IDLE_S):
            self._stop(f"stood still for {self._idle_s:.0f} seconds")
        else:
            self._look_later()


def ran_past(seconds: float) -> str:
    return f"ran for more than {seconds:.0f} seconds"


def cpu_seconds(pid: int) -> float:
    import psutil

    try:
        times = psutil.Process(pid).cpu_times()
    except psutil.Error:
        return 0
    return times.user + times.system + times.children_user + times.children_system
