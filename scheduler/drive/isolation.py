"""Finds the run that keeps killing its process, and lets the others go on.

When a process has died several times, all the runs that were under way in it are suspects, and most
are innocent. So they go on together, in a child process that can die without harm to this one. If
that dies too, the runs that it left behind are split into smaller groups, each with a new process.
A run is found guilty only when a process dies that was given no other.
"""

import asyncio
import logging
import pickle
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from itertools import chain

from msgspec import structs

from ...engine import reasons
from ...engine.outcomes import Condemn
from ...store.interface import StoreError
from ...store.rows import RunRow
from ..settings import Settings
from .exporting import ExportedFunctions
from .ownership import Ownership

SUSPECTED = reasons.Suspected.__name__
MAX_PROCESSES = 16
PARTS = 4
"""Each death may leave the calls of innocent runs in doubt. With halves there would be twice as
many rounds, and with more parts more processes."""
PROGRAM = "stepfold.scheduler.isolated_process"
NOT_TRIED_PAUSE_S = 60
EXIT_NOT_TRIED = 75
"""For a fault that is not the run's, such as a database that cannot be opened."""

logger = logging.getLogger("stepfold")


RunApart = Callable[[Settings, list[str]], Awaitable[int]]
"""Drives the runs with those ids in a new process, and gives that process's exit code."""


async def run_in_child(settings: Settings, runs: list[str]) -> int:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", PROGRAM),
        stdin=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stdin is not None
    try:
        child.stdin.write(_for_child(settings, runs))
        return await child.wait()
    finally:
        child.stdin.close()


class Isolation:
    def __init__(self, ownership: Ownership, run_apart: RunApart) -> None:
        self._ownership = ownership
        self._run_apart = run_apart
        self._processes = asyncio.Semaphore(MAX_PROCESSES)
        self.runs: dict[str, list[str]] = {}
        """Those that are being tried, which this process must leave alone, each with its group."""

    def begin_next(self) -> None:
        ownership, store = self._ownership, self._ownership.store
        # One that has finished or rests need not wait for the others of its group.
        self.runs = {row.identity.id: self.runs[row.identity.id] for row in self._open(self.runs)}
        limit = ownership.services.settings.max_runs
        suspects = [
            run
            for workflow in store.held_workflows(SUSPECTED)
            for run in store.held(SUSPECTED, workflow, limit)
            # A child could not take over a run that this process may own.
            if not (run in self.runs or run in ownership.drivers or run in ownership.dropped)
        ]
        room = limit - len(self.runs) if ownership.room else 0
        for group in _by_place(self._open(suspects[:room])):
            self._begin(group)

    def _begin(self, group: list[str]) -> None:
        self.runs |= dict.fromkeys(group, group)
        self._ownership.in_background(self._try(group))

    async def _try(self, group: list[str]) -> None:
        parts: list[list[str]] = []
        try:
            async with self._processes:
                named = f"Run {group[0]}" if len(group) == 1 else f"One of {len(group):,} runs"
                logger.warning("%s may be killing this process, so it is tried in another", named)
                exit_code = await self._run_apart(self._ownership.services.settings, group)
            if exit_code == EXIT_NOT_TRIED:
                await asyncio.sleep(NOT_TRIED_PAUSE_S)
            elif exit_code and (left := self._open(self._still_in(group))):
                if len(group) == 1:
                    await self._ownership.post(group[0], Condemn(exit_code))
                else:
                    parts = _split(left)
        except StoreError as error:  # they are still suspects when they are next taken up
            self._ownership.services.complain(error)
        finally:
            for run in self._still_in(group):
                del self.runs[run]
        for part in parts:
            self._begin(part)

    def _still_in(self, group: list[str]) -> list[str]:
        return [run for run in group if self.runs.get(run) is group]

    def _open(self, runs: Iterable[str]) -> list[RunRow]:
        """Those that wait for their trial, or are in it."""
        rows = filter(None, map(self._ownership.store.run, runs))
        return [row for row in rows if row.owner or row.summary.held == SUSPECTED]


def _by_place(rows: list[RunRow]) -> list[list[str]]:
    """Runs at the same node of the same workflow stay together, since they are likely to be all
    innocent, or all guilty."""
    places = defaultdict[tuple[str, str | None], list[str]](list)
    for row in rows:
        places[row.identity.workflow, row.summary.node].append(row.identity.id)
    alike = sorted(places.values(), key=len)
    return [[*chain(*alike[n::PARTS])] for n in range(min(PARTS, len(alike)))]


def _split(rows: list[RunRow]) -> list[list[str]]:
    if len(groups := _by_place(rows)) != 1:
        return groups
    return [groups[0][n::PARTS] for n in range(min(PARTS, len(rows)))]


def _for_child(settings: Settings, runs: list[str]) -> bytes:
    exported = ExportedFunctions.of(settings.permissions.functions)
    permissions = structs.replace(settings.permissions, functions={}, interceptor=None)
    own = structs.replace(settings, role="alone", permissions=permissions)
    return pickle.dumps((exported, own, runs))
