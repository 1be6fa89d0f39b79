"""Which processes are workers. A lease does not tell, since receivers and commands have one too."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from ..engine.data import Millis
from ..store.formats import FIRST_WITH_ROSTER
from ..store.interface import Store
from ..store.records import Records
from ..store.rows import Write
from .drive.ownership import Ownership

ROSTER = Records("workers", bytes)
"""By the name of its lease. A worker is alive for as long as that lease is held."""

CHECK_EVERY_S = 30
"""A worker that was frozen for a while may have been struck off."""


def live_workers(store: Store, now: Millis) -> list[str] | None:
    """None if the database is of a format whose workers did not say what they are."""
    if store.format < FIRST_WITH_ROSTER:
        return None
    return [name for name in ROSTER.all(store) if store.holds_lease(name, now)]


@asynccontextmanager
async def on_roster(ownership: Ownership) -> AsyncGenerator[None]:
    """It writes in the background, so that a database that is locked holds up no start."""
    services, store = ownership.services, ownership.store

    async def enlist() -> None:
        if services.owner not in (names := ROSTER.all(store)):
            now = services.clock.now()
            changes = [ROSTER.delete(name) for name in names if not store.holds_lease(name, now)]
            await services.writer.write(Write(changes=[*changes, ROSTER.put(services.owner, b"")]))

    ownership.timers.every("roster", CHECK_EVERY_S, enlist)
    try:
        yield
    finally:
        ownership.timers.cancel("roster")
