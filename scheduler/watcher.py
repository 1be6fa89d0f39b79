"""The one way to wait for something to happen to a run, whichever process drives it.

Whoever waits hands the process's `Watcher` a check, and the watcher decides when to make it:

- A run that this process drives is checked after each of its commits, and never polled.
- For other runs, PostgreSQL says which have grown, and a slow poll covers news that is lost.
  SQLite cannot tell, so it is polled: often at first, since most runs are short, and then less.
- A *patient* wait, such as that for each message of a queue's backlog, may last for days. Such
  waits stand in one line for their polls, so any number of them costs a fixed rate of reads.
"""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any, TypeVar

from ..engine.events import UNFINISHED, Entry, Status
from ..nodes.sdk.tasks import cancel_and_wait
from ..runs.run import StoredRun
from ..store.interface import Store, StoreError

T = TypeVar("T")

FIRST_POLL_S = 0.002
LAST_POLL_S = 0.1
TOLD_POLL_S = 1
"""For news that is lost, as when a process dies between its commit and telling of it."""
PATIENT_POLLS_PER_PAUSE = 100
"""Up to so many patient waits are polled about as often as any other. More take turns."""

logger = logging.getLogger("stepfold")

Listener = Callable[[StoredRun, list[Entry]], None]
"""Told of the events that this process has written, once they are on disk."""


class _Wait:
    __slots__ = ("check", "is_patient", "outcome", "pause_s", "run_id", "timer")

    def __init__(self, run_id: str, check: Callable[[], object], is_patient: bool) -> None:
        self.run_id = run_id
        self.check = check
        self.is_patient = is_patient
        self.outcome: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.pause_s = FIRST_POLL_S
        self.timer: asyncio.TimerHandle | None = None


class Watcher:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.driven: Container[str] = ()
        """The runs that this process drives. Call `recheck` when one ceases to be."""
        self.listeners: list[Listener] = []
        """They hear of every run."""
        self._run_listeners: dict[str, list[Listener]] = {}
        self._waits: dict[str, list[_Wait]] = {}
        self._line: OrderedDict[_Wait, None] = OrderedDict()
        self._next_in_line: asyncio.TimerHandle | None = None
        self._news: asyncio.Task[None] | None = None
        self._is_told = False

    def until(
        self, run_id: str, check: Callable[[], T | None], *, is_patient: bool = False
    ) -> asyncio.Future[T]:
        """Gives the check's first true result, or its error. Cancel it to stop waiting."""
        wait = _Wait(run_id, check, is_patient)
        self._waits.setdefault(run_id, []).append(wait)
        wait.outcome.add_done_callback(lambda _: self._forget(wait))
        self._check(wait)
        return wait.outcome

    def ending(self, run_id: str) -> asyncio.Future[Status]:
        """Gives the run's last status. One that has been pruned counts as canceled."""

        def last_status() -> Status | None:
            if run_id not in self.driven:
                with suppress(StoreError):  # its turn comes again
                    row = self.store.run(run_id)
                    status = row.summary.status if row else "canceled"
                    return None if status in UNFINISHED else status
            return None

        return self.until(run_id, last_status, is_patient=True)

    def listen(self, run_id: str, listener: Listener) -> None:
        self._run_listeners.setdefault(run_id, []).append(listener)

    def stop_listening(self, run_id: str, listener: Listener) -> None:
        _remove(self._run_listeners, run_id, listener)

    def is_watched(self, run_id: str) -> bool:
        return run_id in self._run_listeners or run_id in self._waits

    def hear(self, run: StoredRun, entries: list[Entry]) -> None:
        """Call it after each commit of a run, also if that had no events."""
        for listener in (*self._run_listeners.get(run.id, ()), *self.listeners):
            try:
                listener(run, entries)
            except Exception:
                logger.exception("A listener failed on run %s", run.id)
        self.recheck(run.id)

    def recheck(self, run_id: str) -> None:
        for wait in self._waits.get(run_id, ()):
            self._check(wait)

    async def close(self) -> None:
        """Cancels every wait."""
        for wait in self._all_waits():
            wait.outcome.cancel()
        await cancel_and_wait(self._news)

    def _check(self, wait: _Wait) -> None:
        self._unschedule(wait)
        if wait.outcome.done():
            return
        try:
            result = wait.check()
        except Exception as error:
            wait.outcome.set_exception(error)
            return
        if result:
            wait.outcome.set_result(result)
        elif wait.run_id not in self.driven:
            self._news = self._news or asyncio.create_task(self.store.watch_runs(self._hear_news))
            pause_s = TOLD_POLL_S if self._is_told else wait.pause_s
            wait.timer = asyncio.get_running_loop().call_later(pause_s, self._poll, wait)
            wait.pause_s = min(1.5 * wait.pause_s, LAST_POLL_S)

    def _poll(self, wait: _Wait) -> None:
        if not wait.is_patient:
            self._check(wait)
            return
        self._line[wait] = None
        if self._next_in_line is None:
            self._serve_line()

    def _serve_line(self) -> None:
        self._next_in_line = None
        if self._line:
            gap_s = (TOLD_POLL_S if self._is_told else LAST_POLL_S) / PATIENT_POLLS_PER_PAUSE
            self._next_in_line = asyncio.get_running_loop().call_later(gap_s, self._serve_line)
            self._check(next(iter(self._line)))

    def _hear_news(self, run_id: str | None) -> None:
        """None stands for every run: the store's news begins, or has had a gap."""
        if run_id is not None:
            self.recheck(run_id)
            return
        self._is_told = True
        for wait in self._all_waits():
            self._poll(wait)

    def _all_waits(self) -> list[_Wait]:
        return [wait for waits in self._waits.values() for wait in waits]

    def _unschedule(self, wait: _Wait) -> None:
        if wait.timer:
            wait.timer.cancel()
        self._line.pop(wait, None)

    def _forget(self, wait: _Wait) -> None:
        self._unschedule(wait)
        _remove(self._waits, wait.run_id, wait)


def watch_until(store: Store, run_id: str, check: Callable[[], bool]) -> None:
    """For a command that only reads, and so has no runtime and no event loop."""

    async def watch() -> None:
        await Watcher(store).until(run_id, check)

    asyncio.run(watch())


def _remove(by_run: dict[str, list[T]], run_id: str, member: T) -> None:
    by_run[run_id].remove(member)
    if not by_run[run_id]:
        del by_run[run_id]
