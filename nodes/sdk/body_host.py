"""What the body of a Python workflow can do. `engine/body/state.py` explains the words."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any, Protocol

from ...engine.body.state import Body
from ...engine.data import Millis
from ...engine.events import PatchTaken, ProgressReported, SignalDropped, StepRequested
from .values import Value

Work = Callable[[Any], Awaitable[Value]]
"""One try of a requested step. It is given the `Host` of that step, and returns its one value."""


class BodyHost(Protocol):
    @property
    def record(self) -> Body:
        """As of now. Never change it."""
        ...

    @property
    def seed(self) -> str:
        """Unguessable hex, the same in each entry into the body, also in a fork or a retry."""
        ...

    def lend(self, work_for: Callable[[int], Work]) -> None:
        """Says where to find the work of each open request, for as long as this entry lasts."""
        ...

    async def secure_answers(self) -> None:
        """Returns once the answers so far would outlive the process, which the code may kill."""
        ...

    def request(self, asked: StepRequested) -> int:
        """Opens a step, and gives its number. It begins to run once the body waits."""
        ...

    def is_calling(self, request: int) -> bool:
        """Whether its step has a call in flight."""
        ...

    async def let_land(self, requests: Collection[int], at_most_ms: Millis) -> None:
        """Waits for the calls that their steps have in flight."""
        ...

    def cancel_child(self, request: int) -> bool:
        """Its step stays open until the child has ended. False if it waits for no child."""
        ...

    def abandon(self, request: int) -> None:
        """Ends its step, if that is open, and cancels its child run."""
        ...

    def note(self, event: PatchTaken | ProgressReported | SignalDropped) -> None: ...

    async def wait(self) -> None:
        """Returns once there is another answer, unless the run is let go first."""
        ...


class BodyCanceled(Exception):
    """The body has ended with the cancel that it was told of."""
