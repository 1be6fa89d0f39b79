"""Triggers that fire by the clock."""

from abc import abstractmethod
from collections.abc import Sequence

from ....engine.data import Millis
from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.parameters import F
from ..configured import Configured
from .timetable import Timetable
from .trigger import Trigger


class Scheduled(Configured[F], Trigger):
    """The scheduler asks for the timetable when the workflow is deployed, and then has it tick."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if self.parameters.is_fixed:  # expressions can be judged only once they have values
            self.timetable_of(self.parameters.fixed())

    async def timetable(self, context: Context) -> Timetable:
        """Raises `NodeError` or `UnsupportedError`."""
        return self.timetable_of(await self.parameters.for_item(context))

    @abstractmethod
    def timetable_of(self, parameters: F) -> Timetable:
        """Raises `UnsupportedError`."""

    async def tick(self, context: Context, due: Millis) -> Sequence[Item]:
        """The items of the tick's run. With none, as when a poll finds nothing, there is no run.

        Changes to `context.host.shared` commit with the tick, run or no run. Two processes may
        both come here for one tick, and then what one of them did is dropped.
        """
        return [Item({})]
