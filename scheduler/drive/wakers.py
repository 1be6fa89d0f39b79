"""What makes a driver proceed while its steps wait: an alarm, and the sub-workflows' ends."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from ...engine.data import Millis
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
        self._children: dict[str, asyncio.Task[None]] = {}

    def set_alarm(self, at: Millis) -> None:
        """One that is set for an earlier time will do, since waking early does no harm."""
        if self._alarm is None or at < self._alarm[0]:
            self._clear_alarm()
            self._alarm = at, self._clock.alarm(at, self._ring)

    def follow(self, children: Sequence[str]) -> bool:
        """Follows those runs, and no others. True once they have all come to rest."""
        if not (children or self._children):
            return True
        for child in [each for each in self._children if each not in children]:
            self._children.pop(child).cancel()
        for child in (each for each in children if each not in self._children):
            self._children[child] = asyncio.create_task(self._follow_child(child))
            self._children[child].add_done_callback(lambda _: self._wake())
        return all(task.done() for task in self._children.values())

    def clear(self) -> None:
        self._clear_alarm()
        self.follow(())

    def _clear_alarm(self) -> None:
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = None

    def _ring(self) -> None:
        self._alarm = None
        self._wake()
