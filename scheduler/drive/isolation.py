"""Tries a run that is suspected of killing its process in a process of its own."""

import asyncio
import logging
import pickle
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from msgspec import structs

from ...engine import reasons
from ...engine.outcomes import Condemn
from ..settings import Settings
from .ownership import Ownership

SUSPECTED = reasons.Suspected.__name__
MAX_ISOLATED = 4
PROGRAM = "stepfold.scheduler.isolated_process"
NOT_TRIED_PAUSE_S = 60
EXIT_NOT_TRIED = 75
"""For a fault that is not the run's, such as a database that cannot be opened."""

logger = logging.getLogger("stepfold")


RunAlone = Callable[[Settings, str], Awaitable[int]]
"""Drives the run with that id in a process of its own, and gives that process's exit code."""


async def run_in_child(settings: Settings, run_id: str) -> int:
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", PROGRAM, run_id),
        stdin=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stdin is not None
    try:
        child.stdin.write(pickle.dumps(sys.path) + pickle.dumps(_for_child(settings)))
        return await child.wait()
    finally:
        child.stdin.close()


class Isolation:
    def __init__(self, ownership: Ownership, run_alone: RunAlone) -> None:
        self._ownership = ownership
        self._run_alone = run_alone
        self.runs: set[str] = set()
        """Those that are being tried, which this process must leave alone."""

    def begin_next(self) -> None:
        ownership, store = self._ownership, self._ownership.store
        for workflow in store.held_workflows(SUSPECTED):
            for run_id in store.held(SUSPECTED, workflow, MAX_ISOLATED):
                # A child could not take over a run that this process may own.
                is_ours = run_id in ownership.drivers or run_id in ownership.dropped
                has_room = len(self.runs) < MAX_ISOLATED and ownership.room
                if has_room and not is_ours and run_id not in self.runs:
                    self.runs.add(run_id)
                    ownership.in_background(self._try(run_id))

    async def _try(self, run_id: str) -> None:
        logger.warning("Run %s may be killing this process, so it is tried alone", run_id)
        try:
            exit_code = await self._run_alone(self._ownership.services.settings, run_id)
            if exit_code == EXIT_NOT_TRIED:
                await asyncio.sleep(NOT_TRIED_PAUSE_S)
            elif exit_code:
                await self._ownership.post(run_id, Condemn(exit_code))
        finally:
            self.runs.discard(run_id)


def _for_child(settings: Settings) -> Settings:
    functions = settings.permissions.functions
    importable = {name: each for name, each in functions.items() if _is_importable(each.call)}
    permissions = structs.replace(settings.permissions, functions=importable)
    return structs.replace(settings, role="alone", permissions=permissions)


def _is_importable(function: Any) -> bool:
    """Importing a script would run it again."""
    with suppress(AttributeError, ImportError, ValueError):
        module = function.__module__
        return (
            module != "__main__" and resolve_name(f"{module}:{function.__qualname__}") is function
        )
    return False
