"""The one retry for a write that was refused because another writer came first.

An attempt reads what it needs, works out its changes, and writes them under the versions that it
read. If that raises `Conflict`, nothing was written, and the whole attempt is made again.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ..store.interface import Conflict, StoreError

T = TypeVar("T")

MAX_CONFLICTS = 1000
"""Each conflict means that another writer has succeeded. So in a burst of this many writers to one
record, such as requests to one webhook, even the unluckiest gets its turn."""


class Contention(StoreError):
    """Like a database that is busy, it may be over by the next try."""

    def __init__(self, subject: str) -> None:
        super().__init__(
            f"others changed {subject} first, {MAX_CONFLICTS:,} times in a row, so this change "
            "was not made. Try again"
        )


async def retry_conflicts(subject: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """`subject` names what is being changed, such as "the deployments", for the error."""
    for _ in range(MAX_CONFLICTS):
        with suppress(Conflict):
            return await attempt()
    raise Contention(subject)


def retry_conflicts_blocking(subject: str, attempt: Callable[[], T]) -> T:
    """The same, for work that runs outside the event loop and writes to the store itself."""
    for _ in range(MAX_CONFLICTS):
        with suppress(Conflict):
            return attempt()
    raise Contention(subject)
