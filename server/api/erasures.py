"""Erases the data of runs: one, all that match, or those that a backup has brought back."""

from typing import Annotated

from msgspec import Meta, Struct

from ...audit.search import Search, find_runs
from ...engine.errors import Refusal
from ...nodes.sdk.threads import in_thread
from ...scheduler import ErasedRun, Erasure, Runtime
from ...store.rows import RunRow
from ..access import Caller
from .operation import Operations, RequestData
from .run_queries import Filters

OPERATIONS = Operations()

DryRun = Annotated[bool, Meta(description="Only say which runs it would be.")]


class EraseMatching(Filters, frozen=True):
    dry_run: DryRun = False


class Erasures(Struct):
    erasures: list[ErasedRun]


class EraseAgain(RequestData, frozen=True):
    erasures: Annotated[list[ErasedRun], Meta(description="As `GET /erasures` gave them.")]
    dry_run: DryRun = False


@OPERATIONS.add("POST", "/runs/{run}/erase", "admin")
def erase_run(runtime: Runtime, caller: Caller, run: RunRow) -> Erasure:
    """Remove a finished run's data from the disk, and keep its decisions."""
    return runtime.upkeep.erase([run], caller.name)


@OPERATIONS.add("POST", "/erasures", "admin")
def erase_matching(runtime: Runtime, caller: Caller, body: EraseMatching) -> Erasure:
    """Erase the finished runs that match all the filters."""
    if (search := body.search()) == Search():
        raise Refusal("give at least one filter")
    found = [*find_runs(runtime.store, search)]
    return runtime.upkeep.erase_found(found, caller.name, dry_run=body.dry_run)


@OPERATIONS.add("GET", "/erasures", "read")
def list_erasures(runtime: Runtime) -> Erasures:
    """List the runs that have been erased, oldest first."""
    return Erasures(runtime.upkeep.erasures())


@OPERATIONS.add("POST", "/erasures/apply", "admin")
async def erase_again(runtime: Runtime, caller: Caller, body: EraseAgain) -> Erasure:
    """Erase the listed runs in a restored backup. Any that is unfinished there is canceled."""
    if not body.dry_run:
        await runtime.upkeep.end(body.erasures, caller.name)
    return await in_thread(runtime.upkeep.erase_again, body.erasures, dry_run=body.dry_run)
