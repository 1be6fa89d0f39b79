"""The program in which runs are tried once they are suspected of killing their process."""

import asyncio
import logging
import pickle
import sys

from msgspec import structs

from ..store import open_store
from .drive.exporting import ExportedFunctions
from .drive.isolation import EXIT_NOT_TRIED
from .runtime import Runtime
from .settings import Settings

GRACE_S = 5

logger = logging.getLogger("stepfold")


async def _drive(settings: Settings, runs: list[str]) -> None:
    """Standard input closes when the process that started this one ends, however it does."""
    is_unwanted = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, is_unwanted.set)
    async with Runtime(settings, open_store(settings.db, "write")) as runtime:
        taken = await asyncio.gather(*map(runtime.ownership.take_up, runs), return_exceptions=True)
        errors = [each for each in taken if isinstance(each, BaseException)]
        if len(errors) == len(runs):  # if only some fail, those are soon tried again by themselves
            raise errors[0]
        ends = [runtime.in_background(end) for end in (runtime.idle(), is_unwanted.wait())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        asyncio.get_running_loop().remove_reader(sys.stdin)
        await runtime.drain(GRACE_S)


def _main(exported: ExportedFunctions, settings: Settings, runs: list[str]) -> None:
    permissions = structs.replace(settings.permissions, functions=exported.imported())
    asyncio.run(_drive(structs.replace(settings, permissions=permissions), runs))


if __name__ == "__main__":
    try:
        _main(*pickle.load(sys.stdin.buffer))
    except EOFError:  # the process that started this one died before it could say more
        sys.exit(EXIT_NOT_TRIED)
    except (Exception, SystemExit):
        logger.exception("The suspected runs could not be tried")
        sys.exit(EXIT_NOT_TRIED)
