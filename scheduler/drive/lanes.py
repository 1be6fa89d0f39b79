"""The tasks in which one run's nodes are at work."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable

from ...engine.step import Step, StepKey

Lane = asyncio.Task[None]

STARTS_PER_TURN = 50
"""Of the thousands of steps that a body may request at once. Other runs go on in between."""


class Lanes:
    """A lane is a task that makes one attempt after another.

    Starting a task takes a third as long as a plain step does. So a lane that has finished with one
    step takes the next, and a run whose steps follow one another needs just one.
    """

    def __init__(
        self,
        attempt: Callable[[Step], Awaitable[None]],
        next_step: Callable[[], Step | None],
        on_end: Callable[[], None],
    ) -> None:
        self._attempt = attempt
        self._next_step = next_step
        self._on_end = on_end
        self._steps: dict[Lane, StepKey | None] = {}
        self._by_step: dict[StepKey, Lane] = {}
        self._parked: dict[StepKey, asyncio.Future[None]] = {}
        self._requested: set[StepKey] = set()
        """The requested steps that are at work, or in the queue for it."""
        self._queue: deque[Step] = deque()
        self._starts_left = STARTS_PER_TURN
        self.error: BaseException | None = None
        """What a lane has raised, which is never the fault of its node."""

    def has(self, step: StepKey) -> bool:
        return step in self._by_step

    def of(self, steps: Iterable[StepKey]) -> list[Lane]:
        return [self._by_step[step] for step in steps if step in self._by_step]

    def is_at_work(self, step: StepKey) -> bool:
        return step in self._by_step and step not in self._parked

    @property
    def at_work(self) -> int:
        return len(self._by_step) - len(self._parked)

    @property
    def requested_at_work(self) -> int:
        return len(self._requested)

    def is_taken_care_of(self, step: int) -> bool:
        return step in self._requested or self.is_at_work(step)

    def enqueue(self, step: Step) -> None:
        self._requested.add(step.id)
        self._queue.append(step)

    def start_some(self) -> None:
        """Of those in the queue. If any are left, `on_end` is called at the loop's next turn."""
        while self._queue and self._starts_left:
            if (step := self._queue.popleft()).id in self._requested:  # else it was abandoned
                self._starts_left -= 1
                self.start(step)
                if not self._starts_left:
                    asyncio.get_running_loop().call_soon(self._next_turn)

    def start(self, step: Step) -> None:
        """A node that is parked goes on where it was, which spares it from being entered again."""
        if parked := self._parked.pop(step.key, None):
            if not parked.done():
                parked.set_result(None)
        else:
            lane = self._by_step[step.key] = asyncio.create_task(self._work(step))
            self._steps[lane] = step.key
            lane.add_done_callback(self._forget)

    def park(self, step: StepKey) -> asyncio.Future[None]:
        """The future is done once the node is started again."""
        self._requested.discard(step)
        parked = self._parked[step] = asyncio.Future[None]()
        return parked

    def interrupt(self, step: StepKey) -> None:
        self._requested.discard(step)
        if lane := self._by_step.get(step):
            lane.cancel()

    async def close(self) -> None:
        for lane in self._steps:
            lane.cancel()
        if self._steps:
            await asyncio.wait(self._steps)
        self._queue.clear()
        self._requested.clear()
        self.error = None

    def _next_turn(self) -> None:
        self._starts_left = STARTS_PER_TURN
        self._on_end()

    async def _work(self, step: Step) -> None:
        while True:
            await self._attempt(step)
            lane = self._by_step.pop(step.key)
            self._steps[lane] = None
            self._requested.discard(step.id)
            if lane.cancelling() or (following := self._next_step()) is None:
                return
            step = following
            self._by_step[step.key], self._steps[lane] = lane, step.key

    def _forget(self, lane: Lane) -> None:
        step = self._steps.pop(lane)
        if step is not None:
            del self._by_step[step]
            self._parked.pop(step, None)
            self._requested.discard(step)
        if not lane.cancelled() and (error := lane.exception()):
            self.error = self.error or error
        elif step is None and not lane.cancelling():
            return  # it has just let the driver proceed
        self._on_end()
