"""How the whole system stands now: its workers, what is held, what is due, and what last worked."""

from typing import Annotated

from msgspec import Meta, Struct

from ...audit.listing import ListedRun, listed_run
from ...engine.events import Status
from ...nodes.sdk.moments import iso
from ...nodes.sdk.threads import in_thread
from ...scheduler import Runtime
from ...store.interface import Store
from .operation import Operations

OPERATIONS = Operations()

MAX_TIMERS = 10


class HeldGroup(Struct, rename="camel"):
    reason: Annotated[str, Meta(description="For the filter `heldFor`.")]
    workflow: str
    workflow_name: str
    runs: int


class Timer(Struct):
    at: str
    run: ListedRun


class Overview(Struct):
    now: Annotated[str, Meta(description="By the server's clock.")]
    workers: Annotated[
        list[str] | None, Meta(description="Those that are alive. Null on a database of format 1.")
    ]
    statuses: Annotated[dict[Status, int], Meta(description="How many runs have each.")]
    due: Annotated[int, Meta(description="How many runs wait for a worker.")]
    held: list[HeldGroup]
    timers: Annotated[list[Timer], Meta(description=f"The first {MAX_TIMERS}.")]


class LastSuccess(Struct, rename="camel"):
    run: Annotated[str | None, Meta(description="Null if it has been pruned.")]
    stopped_at: str


class LastSuccesses(Struct):
    successes: Annotated[dict[str, LastSuccess], Meta(description="By the workflow's id.")]


@OPERATIONS.add("GET", "/overview", "read")
def show_overview(runtime: Runtime, store: Store) -> Overview:
    """Get the workers that are alive, the held runs by workflow and reason, and the next timers."""
    now, workers = runtime.now(), runtime.workers()
    census, rows = store.census(now), store.next_timers(MAX_TIMERS)
    timers = [Timer(iso(row.summary.wake_at or now), listed_run(row)) for row in rows]
    held = [HeldGroup(*each) for each in store.holds()]
    return Overview(iso(now), workers, census.statuses, census.due, held, timers)


@OPERATIONS.add("GET", "/successes", "read")
async def list_last_successes(runtime: Runtime, store: Store) -> LastSuccesses:
    """Get each deployed workflow's last success. Trials, forks and imported runs do not count."""
    deployed = [each.id for each in runtime.workflows.deployed()]
    found = await in_thread(store.last_successes, deployed)
    return LastSuccesses({name: LastSuccess(run, iso(at)) for name, (run, at) in found.items()})
