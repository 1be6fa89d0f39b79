"""Acts on many runs. A selection says which they would be, and a batch acts on just those."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ...audit.search import Search
from ...engine.errors import NotFound, Refusal
from ...nodes.sdk.items import Item
from ...nodes.sdk.threads import in_thread
from ...runs.relatives import Relative
from ...scheduler import BULK_RULES, BulkAction, Runtime
from ...store.interface import Store, StoreError
from ...store.rows import RunRow
from ..access import Caller
from ..intake import check_open
from .operation import Operations, RequestData
from .searches import Next, TimedFilters, TimeLimit

OPERATIONS = Operations()

RUNS_AT_ONCE = 16
ROOM_POLL_S = 0.02

logger = logging.getLogger("stepfold")


class Select(TimedFilters, frozen=True, kw_only=True):
    action: Literal["retry", "cancel", "resume", "release", "erase"]


class Selected(Struct, rename="camel"):
    runs: Annotated[list[str], Meta(description="Their ids, newest first.")]
    left_out: Annotated[dict[str, int], Meta(description="How many more match, by the reason.")]
    next: Next


class NamedRuns(RequestData, frozen=True):
    runs: Annotated[list[str], Meta(description="Whole ids, in the order in which to take them.")]


class TimedBatch(NamedRuns, frozen=True):
    time_limit_ms: TimeLimit = 1000


class RetryBatch(TimedBatch, frozen=True):
    deployed: Annotated[bool, Meta(description="Take the versions that are deployed.")] = False


class CancelBatch(TimedBatch, frozen=True):
    force: Annotated[bool, Meta(description="Do not let a Python workflow clean up.")] = False


class ResumeBatch(TimedBatch, frozen=True, kw_only=True):
    data: Annotated[Any, Meta(description="End each run's wait with this callback or signal.")]


class Done(Struct, omit_defaults=True):
    id: str
    retry: Annotated[str | None, Meta(description="The id of the new run.")] = None


class Refused(Struct):
    id: str
    error: str


class BatchResult(Struct):
    done: list[Done]
    refused: list[Refused]
    remaining: Annotated[list[str], Meta(description="Those that time ran out for. Send again.")]


class ErasedBatch(BatchResult):
    copies: Annotated[list[Relative], Meta(description="Other runs that may hold the same data.")]


@OPERATIONS.add("POST", "/selections", "operate")
def select_runs(store: Store, caller: Caller, body: Select) -> Selected:
    """Find the runs that an action would be done to, as `--all` does. It changes nothing."""
    if body.action == "erase":
        caller.require("admin", "erasing")
        if body.search() == Search():
            raise Refusal("give at least one filter")
    rule = BULK_RULES[body.action]
    scan = body.scan(store, rule.statuses)
    judged = [(row.identity.id, rule.why_left_out(store, row)) for row in scan]
    left_out = Counter(why for _, why in judged if why)
    return Selected([run for run, why in judged if not why], {**left_out}, scan.stopped_after)


@OPERATIONS.add("POST", "/batches/retry", "operate")
async def retry_runs(runtime: Runtime, caller: Caller, body: RetryBatch) -> BatchResult:
    """Retry each of these runs. The retries are queued, and workers take them as they have room."""

    async def retry(run: str) -> str:
        program = runtime.repairs.deployed_version(run) if body.deployed else None
        return await runtime.repairs.retry(run, caller.name, program, queued=True)

    return await _work_through(runtime, "retry", body, retry, needs_room=False)


@OPERATIONS.add("POST", "/batches/cancel", "operate")
async def cancel_runs(runtime: Runtime, caller: Caller, body: CancelBatch) -> BatchResult:
    """Cancel each of these runs."""

    async def cancel(run: str) -> None:
        await runtime.repairs.cancel(run, caller.name, force=body.force)

    return await _work_through(runtime, "cancel", body, cancel, needs_room=False)


@OPERATIONS.add("POST", "/batches/resume", "operate")
async def resume_runs(runtime: Runtime, caller: Caller, body: ResumeBatch) -> BatchResult:
    """End the wait of each of these runs with the same data, as the server has room."""

    async def resume(run: str) -> None:
        await runtime.repairs.resume(run, caller.name, items=[Item(body.data)])
        await runtime.delivered(run)

    return await _work_through(runtime, "resume", body, resume, needs_room=True)


@OPERATIONS.add("POST", "/batches/release", "operate")
async def release_runs(runtime: Runtime, caller: Caller, body: TimedBatch) -> BatchResult:
    """Let each of these held runs go on, as the server has room. Calls in doubt are sent again."""
    release = partial(runtime.repairs.release, by=caller.name)
    return await _work_through(runtime, "release", body, release, needs_room=True)


@OPERATIONS.add("POST", "/batches/erase", "admin")
def erase_runs(runtime: Runtime, caller: Caller, body: NamedRuns) -> ErasedBatch:
    """Erase the data of these runs. It reads the whole database, so send them all at once."""
    rows, refused = list[RunRow](), list[Refused]()
    for run in dict.fromkeys(body.runs):
        try:
            rows.append(_checked(runtime.store, "erase", run))
        except Refusal as refusal:
            refused.append(Refused(run, str(refusal)))
    erasure = runtime.upkeep.erase(rows, caller.name)
    return ErasedBatch([*map(Done, erasure.erased)], refused, [], erasure.copies)


async def _work_through(
    runtime: Runtime,
    action: BulkAction,
    batch: TimedBatch,
    act: Callable[[str], Awaitable[str | None]],
    *,
    needs_room: bool,
) -> BatchResult:
    """`act` gives the id of the new run, if it makes one."""

    async def one(run: str) -> Done | Refused:
        try:
            await in_thread(_checked, runtime.store, action, run)
            return Done(run, await act(run))
        except (Refusal, StoreError) as error:
            return Refused(run, str(error))
        except Exception:  # such as a damaged log, which must not keep the other runs waiting
            logger.exception("Cannot %s run %s", action, run)
            return Refused(run, "the server failed. Its log has the details")

    check_open(runtime)
    loop, pending = asyncio.get_running_loop(), deque(dict.fromkeys(batch.runs))
    deadline, results = loop.time() + batch.time_limit_ms / 1000, list[Done | Refused]()
    while pending:
        if size := min(len(pending), RUNS_AT_ONCE, runtime.room if needs_room else RUNS_AT_ONCE):
            results += await asyncio.gather(*(one(pending.popleft()) for _ in range(size)))
        else:
            await asyncio.sleep(ROOM_POLL_S)
        if loop.time() >= deadline:
            break
    done = [each for each in results if isinstance(each, Done)]
    return BatchResult(done, [each for each in results if isinstance(each, Refused)], [*pending])


def _checked(store: Store, action: BulkAction, run: str) -> RunRow:
    """The run may have changed since it was selected, and a batch may be sent twice."""
    if (row := store.run(run)) is None:
        raise NotFound(f"there is no run {run!r}")
    if why := BULK_RULES[action].why_left_out(store, row):
        raise Refusal(f"left out: {why}")
    return row
