"""The tasks in which one run's nodes are at work."""

import asyncio
from collections.abc import Awaitable, Callable

from ...engine.state import Step
from ...engine.workflow import NodeName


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
        self._tasks: set[asyncio.Task[None]] = set()
        self._by_node: dict[NodeName, asyncio.Task[None]] = {}
        self._parked: dict[NodeName, asyncio.Future[None]] = {}
        self.error: BaseException | None = None
        """What a lane has raised, which is never the fault of its node."""

    def has(self, node: NodeName) -> bool:
        return node in self._by_node

    def is_at_work(self, node: NodeName) -> bool:
        return node in self._by_node and node not in self._parked

    @property
    def are_idle(self) -> bool:
        return len(self._by_node) == len(self._parked)

    def start(self, step: Step) -> None:
        """A node that is parked goes on where it was, which spares it from being entered again."""
        if parked := self._parked.pop(step.node, None):
            if not parked.done():
                parked.set_result(None)
        else:
            task = self._by_node[step.node] = asyncio.create_task(self._work(step))
            self._tasks.add(task)
            task.add_done_callback(self._forget)

    def park(self, node: NodeName) -> asyncio.Future[None]:
        """The future is done once the node is started again."""
        parked = self._parked[node] = asyncio.Future[None]()
        return parked

    def interrupt(self, node: NodeName) -> None:
        self._by_node[node].cancel()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
        self.error = None

    async def _work(self, step: Step) -> None:
        while True:
            await self._attempt(step)
            task = self._by_node.pop(step.node)
            if task.cancelling() or (following := self._next_step()) is None:
                return
            step, self._by_node[following.node] = following, task

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        for node in [node for node, each in self._by_node.items() if each is task]:
            del self._by_node[node]
            self._parked.pop(node, None)
        if not task.cancelled() and (error := task.exception()):
            self.error = self.error or error
        self._on_end()
