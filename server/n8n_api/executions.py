"""Runs, in the shapes of n8n's executions. Secrets are masked, as for any reader."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from ...audit.execution import with_data_in_pieces
from ...audit.search import Search, find_runs
from ...engine.errors import NotFound, Refusal
from ...engine.events import UNFINISHED, Status
from ...nodes.builtin.web.listening import Rejection
from ...nodes.sdk.moments import iso, to_millis
from ...nodes.sdk.threads import in_thread
from ...nodes.sdk.values import JsonObject
from ...runs.run import StoredRun
from ...scheduler import Runtime, old_links
from ...store.interface import Store
from ...store.rows import RunFilter, RunRow
from ..access import Caller
from ..api.operation import JsonInPieces, Operations
from ..intake import check_open
from .paging import BAD_CURSOR, Cursor, N8nData, PageQuery
from .workflows import version_id_of

OPERATIONS = Operations()

FOR_EVER = "3000-01-01T00:00:00.000Z"
"""n8n's `waitTill` for a wait that has no limit."""
_MODES = {"api": "cli", "fork": "manual"}
"""The nearest to those that n8n does not have."""

Moment = Annotated[datetime, Meta(tz=True)]


class ExecutionsQuery(PageQuery, frozen=True):
    status: Status | Literal["crashed", "unknown"] | None = None
    workflow_id: str = ""
    project_id: str = ""
    started_after: Moment | None = None
    started_before: Moment | None = None
    include_data: bool = False


class ExecutionQuery(N8nData, frozen=True):
    include_data: bool = False


class Retry(N8nData, frozen=True):
    load_workflow: bool = False


class StopMany(N8nData, frozen=True):
    status: Annotated[list[Literal["queued", "running", "waiting"]], Meta(min_length=1)]
    workflow_id: str = "all"
    started_after: Moment | None = None
    started_before: Moment | None = None


@OPERATIONS.add("GET", "/executions", "read")
async def list_executions(runtime: Runtime, store: Store, query: ExecutionsQuery) -> JsonInPieces:
    place = query.place()
    if place.last_id is not None and store.run(place.last_id) is None:
        raise Rejection(400, BAD_CURSOR)
    # n8n lists those that are running only if it is asked for them.
    statuses = tuple(
        each
        for each in get_args(Status)
        if each == query.status or not (query.status or each == "running")
    )

    rows = _matching(store, statuses, query.workflow_id, query, place.last_id)
    found = [] if query.project_id else await in_thread(lambda: [*islice(rows, place.limit + 1)])
    page = found[: place.limit]
    workflows = {row.identity.workflow for row in page} if query.include_data else ()
    versions = _version_ids(runtime, workflows)

    def pieces() -> Iterator[bytes]:
        yield b'{"data":['
        for number, row in enumerate(page):
            yield b"," * bool(number)
            listed = _listed(row)
            if query.include_data:
                run = StoredRun(store, row.identity).replay()
                yield from with_data_in_pieces(run, listed | _storage(run, versions))
            else:
                yield msgspec.json.encode(listed)
        more = Cursor(page[-1].identity.id, place.limit).encoded() if found != page else None
        yield b'],"nextCursor":%b}' % msgspec.json.encode(more)

    return JsonInPieces(pieces())


@OPERATIONS.add("GET", "/executions/{execution}", "read")
async def get_execution(
    runtime: Runtime, store: Store, execution: str, query: ExecutionQuery
) -> JsonInPieces:
    row = _row(store, execution)
    stored = StoredRun(store, row.identity)
    run = await in_thread(stored.replay if query.include_data else stored.glance)
    fields = _listed(row) | {
        **_storage(run, _version_ids(runtime, [row.identity.workflow])),
        "createdAt": iso(row.identity.started_at),
        "deletedAt": None,
        "tracingContext": None,
        "deduplicationKey": row.identity.key,
        "binaryDataSizeBytes": 0,
        "usedPrivateCredentials": False,
    }
    if query.include_data:
        return JsonInPieces(await in_thread(with_data_in_pieces, run, fields))
    return JsonInPieces(iter([msgspec.json.encode(fields)]))


@OPERATIONS.add("POST", "/executions/{execution}/retry", "operate")
async def retry_execution(
    runtime: Runtime, store: Store, caller: Caller, execution: str, body: Retry
) -> JsonInPieces:
    """As in n8n, the answer comes once the new run has ended or waits."""
    row = _row(store, execution)
    if row.summary.status == "success":
        raise Refusal("The execution succeeded, so it cannot be retried.")
    check_open(runtime, needs_room=True)
    program = runtime.workflows.program(row.identity.workflow) if body.load_workflow else None
    retry = await runtime.repairs.retry(row.identity.id, caller.name, program)
    await runtime.settled(retry)
    return await get_execution(runtime, store, retry, ExecutionQuery(include_data=True))


@OPERATIONS.add("POST", "/executions/{execution}/stop", "operate")
async def stop_execution(runtime: Runtime, caller: Caller, execution: str) -> JsonObject:
    row = _row(runtime.store, execution)
    if (status := row.summary.status) not in UNFINISHED:
        raise Refusal(f"execution {execution} has ended as {status}, so it cannot be stopped")
    await runtime.repairs.cancel(row.identity.id, caller.name)
    listed = _listed(runtime.row(row.identity.id))
    return {name: listed[name] for name in ("mode", "startedAt", "stoppedAt", "finished", "status")}


@OPERATIONS.add("POST", "/executions/stop", "operate")
async def stop_executions(runtime: Runtime, caller: Caller, body: StopMany) -> JsonObject:
    statuses: tuple[Status, ...] = tuple(
        "new" if each == "queued" else each for each in body.status
    )
    workflow_id = "" if body.workflow_id == "all" else body.workflow_id
    rows = _matching(runtime.store, statuses, workflow_id, body, None)
    stopped = 0
    for run_id in await in_thread(lambda: [row.identity.id for row in rows]):
        with suppress(Refusal):  # it has ended meanwhile
            await runtime.repairs.cancel(run_id, caller.name)
            stopped += 1
    return {"stopped": stopped}


def _row(store: Store, execution: str) -> RunRow:
    """A whole id, or the number that n8n gave to an execution that has been imported."""
    imported = {link.run for link in old_links(store, execution)}
    if (row := store.run(imported.pop() if len(imported) == 1 else execution)) is None:
        raise NotFound("Not Found")
    return row


def _matching(
    store: Store,
    statuses: tuple[Status, ...],
    workflow_id: str,
    times: ExecutionsQuery | StopMany,
    last_id: str | None,
) -> Iterator[RunRow]:
    since, until = (
        each and to_millis(each) for each in (times.started_after, times.started_before)
    )
    until = None if until is None else until + 1  # n8n counts that moment in
    rows = RunFilter(statuses, workflow_id or None, since, until, before=last_id)
    for row in find_runs(store, Search(rows)) if statuses else ():
        if workflow_id in ("", row.identity.workflow):  # and not just its name
            yield row


def _listed(row: RunRow) -> JsonObject:
    identity, summary = row.identity, row.summary
    wait_till = FOR_EVER if summary.wake_at is None else iso(summary.wake_at)
    return {
        "id": identity.id,
        "finished": summary.status == "success",
        "mode": _MODES.get(identity.mode, identity.mode),
        "retryOf": identity.origin if identity.mode == "retry" else None,
        "retrySuccessId": row.mended_by,
        "status": summary.status,
        "startedAt": iso(identity.started_at),
        "stoppedAt": None if summary.status in ("new", "running") else iso(summary.updated_at),
        "workflowId": identity.workflow,
        "waitTill": wait_till if summary.status == "waiting" else None,
    }


def _storage(run: StoredRun, versions: dict[str, str]) -> JsonObject:
    """A size of 0 is n8n's word for unknown."""
    version = versions.get(run.workflow_hash)
    return {"storedAt": "db", "jsonSizeBytes": 0, "workflowVersionId": version}


def _version_ids(runtime: Runtime, workflows: Iterable[str]) -> dict[str, str]:
    """By the hash of each version that those workflows have had."""
    found: dict[str, str] = {}
    for workflow in workflows:
        with suppress(Refusal):  # it has never been deployed
            for entry in runtime.workflows.history(workflow):
                found.setdefault(entry.hash, version_id_of(entry.version_id, entry.version))
    return found
