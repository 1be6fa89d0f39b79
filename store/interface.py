"""The one interface behind which every kind of store stands."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Protocol

from ..engine.data import Digest, Millis
from ..engine.errors import Interruption, Refusal
from .queries import Queries
from .rows import Write
from .tables import Dump

BLOCKING_PATIENCE_S = 30


class Conflict(Interruption):
    """A write's condition did not hold, so none of it was made."""


class StoreError(Interruption):
    """The store cannot do it now: it is busy, full, damaged or out of reach."""


class OutOfReach(StoreError):
    """Its server does not answer. Even a read can fail so, and may succeed later."""


class MissingPayload(StoreError):
    """It is gone, or its object in a bucket no longer holds it."""


class NoDatabase(Refusal):
    pass


class Backlog(Protocol):
    """Where one worker gets the runs that have no owner and need one."""

    def take(self, now: Millis, limit: int, but: Collection[str]) -> list[str]:
        """Runs with a message, of which one even if the limit is 0, and then runs that are due.

        Claim them before taking more. One that is left unclaimed is offered again.
        """
        ...

    async def watch(self, ring: Callable[[], None]) -> None:
        """Rings when another process adds a run, for as long as it can tell. It may miss some."""
        ...


class Store(Queries, Protocol):
    """What each kind of store does in its own way, beside the queries that all share."""

    format: int
    """The version of its format. Only a store that is opened to be read can have an old one."""

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        """Makes each write whose conditions hold, in one commit that is on disk on return.

        May be called from any one thread at a time. It waits `patience_s` for other writers.
        """
        ...

    def payload(self, run: str, digest: Digest) -> bytes | None:
        """From its row, or from the bucket that the row points to. None if it has no row."""
        ...

    def backlog(self) -> Backlog: ...

    async def watch_runs(self, hear: Callable[[str | None], None]) -> None:
        """Names each run that is appended to. None comes first, and again after any gap.

        A store that is cheap to ask returns at once instead.
        """
        ...

    def send_notes(self, notes: Sequence[str]) -> None:
        """Passes short ASCII texts to the processes that watch for them now, and stores nothing.

        They may be lost. A store that has no way to pass them on drops them.
        """
        ...

    async def watch_notes(self, hear: Callable[[str], None]) -> None: ...

    def now(self) -> Millis:
        """By the clock that all of the store's users share. It is quick, and never fails."""
        ...

    def renew_lease(self, owner: str, until: Millis) -> None:
        """One lease covers all of an owner's runs. It ends when the store is closed."""
        ...

    def holds_lease(self, owner: str, now: Millis) -> bool: ...

    def lease_holders(self, now: Millis) -> list[str]: ...

    def drop_workflows(self) -> None:
        """Deletes those that no run needs, and cuts those of erased runs down to outlines."""
        ...

    def reclaim(self) -> None:
        """Gives back the space of what has been deleted. Other writers go on meanwhile."""
        ...

    def scrub(self) -> None:
        """Leaves no byte of what was deleted in `files`. Other writers go on meanwhile."""
        ...

    def copy_to(self, path: Path) -> None:
        """Makes a new SQLite store of all that this one holds at one instant, with mode 0600.

        It has the data of any bucket in its own rows.
        """
        ...

    def dump(self) -> Dump:
        """All that it holds at one instant, except leases."""
        ...

    def load(self, dump: Dump, version: int) -> None:
        """Fills an empty store with rows of that format, and reads them back before the commit."""
        ...

    def seal(self, note: str) -> None:
        """From its return on, no process can change anything, even one that has the store open."""
        ...

    def seal_note(self) -> str | None: ...

    def files(self) -> list[Path]:
        """What the store keeps on this machine's disk."""
        ...

    def close(self) -> None: ...


def write_now(store: Store, *writes: Write) -> None:
    """For work outside the event loop. It blocks until they are on disk, or raises `Conflict`."""
    for conflict in filter(None, store.write(writes, BLOCKING_PATIENCE_S)):
        raise conflict
