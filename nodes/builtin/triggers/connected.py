"""Triggers that listen on a connection of their own."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from ....engine.events import Status
from ...sdk.context import Context
from ...sdk.items import Item
from .trigger import Trigger

Occasion = Literal["activate", "update", "init"]
"""By n8n's names: the trigger has been turned on, its workflow changed, or the process started."""


class Outlet(Protocol):
    """Where a trigger puts what it hears.

    The functions that it takes are given a context of their own, and may be called again. Their
    changes to `context.host.shared` are kept. If another process has taken over, nothing is.
    """

    occasions: Sequence[Occasion]
    """Why it begins to listen. There is none if it only does so again."""
    closing: asyncio.Event
    """Set when it is to stop. What it has heard by then still starts its runs."""

    async def opened(self) -> None:
        """Nothing that is sent from now on is missed."""
        ...

    async def start_run(self, make: Callable[[Context], Sequence[Item]]) -> str:
        """Waits for room, and gives the run's id once it is on disk."""
        ...

    async def save(self, change: Callable[[Context], object]) -> None: ...

    def ending(self, run_id: str) -> asyncio.Future[Status]: ...


class Connected(Trigger):
    """Of the processes that work on a database, one at a time has it listen."""

    outlasts_updates = True
    """It goes on listening when the rest of its workflow is changed."""

    @abstractmethod
    async def listen(self, context: Context, outlet: Outlet) -> None:
        """Returns only after `outlet.closing`. If it raises `NodeError`, it is called again."""
