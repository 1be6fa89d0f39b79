"""What makes a driver proceed while its steps wait: an alarm, and the sub-workflows' ends."""

import asyncio
from collections.abc import Callable, Coroutine, Reversible, Sequence
from itertools import takewhile
from typing import Any

from ...engine.data import Millis
from ...nodes.sdk.tasks import Tasks
from ..clock import Clock


class Wakers:
    def __init__(
        self,
        clock: Clock,
        follow_child: Callable[[str], Coroutine[Any, Any, None]],
        wake: Callable[[], None],
    ) -> None:
        self._clock = clock
        self._follow_child = follow_child
        self._wake = wake
        self._alarm: tuple[Millis, asyncio.Handle] | None = None
        self._seen: set[str] = set()
        self._following = Tasks()

    def set_alarm(self, at: Millis) -> None:
        """One that is set for an earlier time will do, since waking early does no harm."""
        if self._alarm is None or at < self._alarm[0]:
            self._clear_alarm()
            self._alarm = at, self._clock.alarm(at, self._ring)

    def follow(self, children: Sequence[Reversible[str]]) -> bool:
        """Begins to follow those that are new. True once all have come to rest."""
        for runs in children:
            for child in [*takewhile(lambda child: child not in self._seen, reversed(runs))]:
                self._seen.add(child)
                task = self._following.start(self._follow_child(child))
                task.add_done_callback(lambda _: self._wake())
        return not (children and self._following)

    def clear(self) -> None:
        self._clear_alarm()
        self._following.cancel()
        self._seen.clear()

    def _clear_alarm(self) -> None:
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        self._wake()
