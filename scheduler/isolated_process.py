"""The program in which a run is tried alone, once it is suspected of killing its process."""

import asyncio
import logging
import pickle
import sys

from ..store import open_store
from .drive.isolation import EXIT_NOT_TRIED
from .runtime import Runtime
from .settings import Settings

GRACE_S = 5

logger = logging.getLogger("stepfold")


async def _drive_alone(settings: Settings, run_id: str) -> None:
    """Standard input closes when the process that started this one ends, however it does."""
    is_unwanted = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, is_unwanted.set)
    async with Runtime(settings, open_store(settings.db, "write")) as runtime:
        await runtime.ownership.take_up(run_id)
        ends = [runtime.in_background(end) for end in (runtime.idle(), is_unwanted.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        asyncio.get_running_loop().remove_reader(sys.stdin)
        await runtime.drain(GRACE_S)


if __name__ == "__main__":
    try:
        sys.path[:] = pickle.load(sys.stdin.buffer)  # to import the application's functions
        asyncio.run(_drive_alone(pickle.load(sys.stdin.buffer), sys.argv[1]))
    except EOFError:  # the process that started this one died before it could say more
        sys.exit(EXIT_NOT_TRIED)
    except (Exception, SystemExit):
        logger.exception("Run %s could not be tried", sys.argv[1])
        sys.exit(EXIT_NOT_TRIED)
