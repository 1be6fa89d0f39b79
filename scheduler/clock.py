"""Time, as the scheduler sees it. Tests put a virtual clock in its place."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

from ..engine.data import Millis

MAX_SLEEP_S = 1.0
"""The event loop's clock knows nothing of the wall clock being set, or of a laptop's sleep."""


class Clock(Protocol):
    def now(self) -> Millis: ...

    def alarm(self, at: Millis, ring: Callable[[], None]) -> asyncio.Handle:
        """Rings by that time. It may ring early, so look at the clock again."""
        ...


def local_now() -> Millis:
    return time.time_ns() // 1_000_000


class SystemClock:
    def __init__(self, now: Callable[[], Millis] = local_now) -> None:
        """Give it `Store.now`, for a time that other machines agree with."""
        self.now = now

    def alarm(self, at: Millis, ring: Callable[[], None]) -> asyncio.Handle:
        delay_s = min((at - self.now()) / 1000, MAX_SLEEP_S)
        return asyncio.get_running_loop().call_later(delay_s, ring)
