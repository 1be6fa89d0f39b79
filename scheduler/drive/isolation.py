"""Tries a run that is suspected of killing its process in a process of its own.

Run as a program, this module is that process.
"""

import asyncio
import logging
import pickle
import sys
from contextlib import suppress
from pkgutil import resolve_name
from typing import Any

from msgspec import structs

from ...engine import reasons
from ...engine.outcomes import Condemn
from ...store import open_store
from ..runtime import Runtime
from ..settings import Settings

SUSPECTED = reasons.Suspected.__name__
TRIALS_AT_ONCE = 4
GRACE_S = 5
NOT_TRIED_PAUSE_S = 60
EXIT_NOT_TRIED = 75
"""For a fault that is not the run's, such as a database that cannot be opened."""

logger = logging.getLogger("stepfold")


class Trials:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.runs: set[str] = set()
        """Those on trial, which this process must leave alone."""

    def begin_next(self) -> None:
        runtime, store = self._runtime, self._runtime.store
        for workflow in store.held_workflows(SUSPECTED):
            for run_id in store.held(SUSPECTED, workflow, TRIALS_AT_ONCE):
                # A child could not take over a run that this process may own.
                is_ours = run_id in runtime.drivers or run_id in runtime.dropped
                has_room = len(self.runs) < TRIALS_AT_ONCE and runtime.room
                if has_room and not is_ours and run_id not in self.runs:
                    self.runs.add(run_id)
                    runtime.in_background(self._try(run_id))

    async def _try(self, run_id: str) -> None:
        logger.warning("Run %s may be killing this process, so it is tried alone", run_id)
        settings = _for_child(self._runtime.services.settings)
        try:
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, run_id),
                stdin=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
            assert child.stdin is not None
            try:
                child.stdin.write(pickle.dumps(sys.path) + pickle.dumps(settings))
                exit_code = await child.wait()
            finally:
                child.stdin.close()
            if exit_code == EXIT_NOT_TRIED:
                await asyncio.sleep(NOT_TRIED_PAUSE_S)
            elif exit_code:
                await self._runtime.post(run_id, Condemn(exit_code))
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


async def _drive_alone(settings: Settings, run_id: str) -> None:
    """Standard input closes when the process that asked for the trial ends, however it does."""
    is_unwanted = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, is_unwanted.set)
    async with Runtime(settings, open_store(settings.db, "write")) as runtime:
        await runtime.take_up(run_id)
        ends = [runtime.in_background(end) for end in (runtime.idle(), is_unwanted.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        asyncio.get_running_loop().remove_reader(sys.stdin)
        await runtime.drain(GRACE_S)


if __name__ == "__main__":
    try:
        sys.path[:] = pickle.load(sys.stdin.buffer)  # to import the application's functions
        asyncio.run(_drive_alone(pickle.load(sys.stdin.buffer), sys.argv[1]))
    except EOFError:  # the process that asked for the trial died before it could say more
        sys.exit(EXIT_NOT_TRIED)
    except (Exception, SystemExit):
        logger.exception("Run %s could not be tried", sys.argv[1])
        sys.exit(EXIT_NOT_TRIED)
