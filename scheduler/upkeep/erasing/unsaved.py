"""Erases the runs whose workflows' settings say not to save them, once nobody needs their data.

A run's last commit records the pending erasure, so no crash can lose it. But its caller may still
be waiting for the result, in any process. So each process that holds a lease looks at the pending
erasures, and stores which of those runs it is done with. A run is erased when all
processes are.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from functools import partial

from ....engine.errors import Refusal
from ....store import open_store
from ....store.bucket.sweeping import sweep
from ....store.interface import Store, StoreError, write_now
from ....store.records import Records
from ....store.rows import Write
from ...drive.ownership import Ownership
from ...services import Services
from .leftovers import clear_leftovers, has_leftovers
from .pending import PENDING_ERASURES, PendingErasure
from .runs import erase_runs

DONE_WITH = Records("done with", set[str])
"""By process, the runs with a pending erasure that it no longer needs."""

FIRST_LOOK_S = 1
"""A command that is over sooner starts no timers, and does its part in `finish`."""
GRACE_S = {"api": 10, "webhook": 2}
USUAL_GRACE_S = 0.5
"""How long a run's data is kept after its end or its last reader, by the run's mode. A program that
has started a run asks for the result afterwards, and a form's browser for the closing page."""
CLEAR_EVERY_S = 5
PAUSE_PER_CLEARING = 20
"""Clearing reads the whole database, so it gets at most a twentieth of the time."""
LAST_PATIENCE_S = 3

logger = logging.getLogger("stepfold")


class Eraser:
    """One process's part."""

    def __init__(self, services: Services, is_needed: Callable[[str], bool]) -> None:
        self._services = services
        self._poll_s = services.settings.intervals.poll_s
        self._is_needed = is_needed
        self._unneeded_since: dict[str, float] = {}
        self._told: set[str] = set()
        self._has_taken_part = False
        self._clear_after = 0.0

    async def begin(self, ownership: Ownership) -> None:
        await asyncio.sleep(FIRST_LOOK_S)
        ownership.timers.every("erasing", self._poll_s, partial(self._try, self._erase_due))
        ownership.timers.every("clearing", CLEAR_EVERY_S, partial(self._try, self._clear))

    def has_work_left(self) -> bool:
        """For a process that stops. What others have begun is left to them, if any is alive."""
        store, owner = self._services.store, self._services.owner
        with suppress(StoreError):
            pending = PENDING_ERASURES.all(store)
            if pending or has_leftovers(store):
                is_ours = any(each.owner == owner for each in pending.values())
                is_last = not set(store.lease_holders(self._services.clock.now())) - {owner}
                return is_ours or is_last or self._has_taken_part
        return False

    def finish(self) -> None:
        """Call it when the process has given up its lease, and read all that it wants to."""
        gives_up_at = time.monotonic() + LAST_PATIENCE_S
        try:
            with closing(open_store(self._services.settings.db, "write")) as store:
                while self._erase_what_all_allow(store) and time.monotonic() < gives_up_at:
                    time.sleep(self._poll_s / 5)
                if has_leftovers(store):
                    _clear_and_sweep(store)
        except (Refusal, StoreError) as error:
            logger.warning("The data of unsaved runs is left for the next start: %s", error)

    async def _erase_due(self) -> None:
        services, store = self._services, self._services.store
        pending = PENDING_ERASURES.all(store)
        self._has_taken_part |= any(each.owner == services.owner for each in pending.values())
        if not (done := self._done_with(pending)):
            return
        others = set(store.lease_holders(services.clock.now())) - {services.owner}
        if others and not done <= self._told:
            told = DONE_WITH.put(services.owner, done)
            await services.writer.write(Write(changes=[told]))
            self._told = done
        # Each process erases the runs that ended in it, so that no two compete for a run.
        ours = (run for run in done if pending[run].owner not in others)
        if due := _allowed_by(store, others, ours):
            self._has_taken_part = True
            await asyncio.to_thread(
                self._with_own_store, lambda own: self._erase(own, due, pending)
            )

    async def _clear(self) -> None:
        loop = asyncio.get_running_loop()
        if (began := loop.time()) >= self._clear_after and has_leftovers(self._services.store):
            try:
                await asyncio.to_thread(self._with_own_store, _clear_and_sweep)
            finally:
                self._clear_after = loop.time() + PAUSE_PER_CLEARING * (loop.time() - began)

    def _done_with(self, pending: dict[str, PendingErasure]) -> set[str]:
        now, known = asyncio.get_running_loop().time(), self._unneeded_since
        self._unneeded_since = {
            run: known.get(run, now) for run in pending if not self._is_needed(run)
        }
        return {
            run
            for run, since in self._unneeded_since.items()
            if now - since >= GRACE_S.get(pending[run].mode, USUAL_GRACE_S)
        }

    def _erase_what_all_allow(self, store: Store) -> bool:
        """True if another process still needs a run that ended in this one."""
        pending = PENDING_ERASURES.all(store)
        due = _allowed_by(store, store.lease_holders(self._services.clock.now()), pending)
        if due:
            self._erase(store, due, pending)
        return any(pending[run].owner == self._services.owner for run in pending.keys() - due)

    def _erase(self, store: Store, runs: set[str], pending: dict[str, PendingErasure]) -> None:
        now = self._services.clock.now()
        erase_runs(
            store, {run: pending[run].eraser for run in sorted(runs)}, now, self._services.key
        )
        if gone := DONE_WITH.all(store).keys() - set(store.lease_holders(now)):
            write_now(store, Write(changes=[DONE_WITH.delete(each) for each in gone]))

    def _with_own_store(self, work: Callable[[Store], None]) -> None:
        """For a thread, in which long work lets the runs go on meanwhile."""
        with closing(open_store(self._services.settings.db, "write")) as store:
            work(store)

    async def _try(self, duty: Callable[[], Awaitable[None]]) -> None:
        try:
            await duty()
        except (Refusal, StoreError) as error:
            self._services.complain(StoreError(f"Cannot erase the data of unsaved runs: {error}"))


def _clear_and_sweep(store: Store) -> None:
    """If the bucket is down, a later erasure or the periodic pruning goes on with the sweep."""
    clear_leftovers(store)
    sweep(store)


def _allowed_by(store: Store, owners: Iterable[str], runs: Iterable[str]) -> set[str]:
    allowed = set(runs)
    for owner in owners:
        allowed.intersection_update(DONE_WITH.get(store, owner) or ())
    return allowed
