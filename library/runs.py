"""Runs as an application sees them."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from ..audit.execution import run_error
from ..audit.open_requests import Kind, open_requests
from ..audit.unfinished import why_held
from ..engine.data import Batch, Digest
from ..engine.events import UNFINISHED, Status, TaskRecorded
from ..nodes.builtin.functions import REPORT
from ..nodes.builtin.functions.failures import exception_of
from ..nodes.sdk.errors import EXCEPTION, Failure
from ..nodes.sdk.items import decode_items
from ..nodes.sdk.moments import to_datetime
from ..nodes.sdk.typed_times import without_zones
from ..nodes.sdk.values import Value
from ..runs.payloads import Payloads, Sealer
from ..runs.run import StoredRun
from ..store.interface import Store
from ..store.log_format import from_row
from ..store.rows import RunRow

Out = TypeVar("Out", covariant=True)


@dataclass(frozen=True)
class Request:
    """Something that a run is waiting for."""

    id: str
    """For `signal(..., request=id)`."""
    kind: Kind
    name: str
    """That of the signal, or else of the step."""
    until: datetime | None
    about: Any = field(default=None, hash=False)
    """As JSON: what `wait_for` was given as `about`, or the value of a built workflow."""
    child: str | None = None
    """The id of the child's run."""


@dataclass(frozen=True)
class Run(Generic[Out]):
    """A run as it stood when it was asked for. `Out` is the type of its result."""

    id: str
    workflow: str
    key: str | None
    status: Status
    node: str | None
    """The step that it is at, or ended at."""
    started_at: datetime
    wakes_at: datetime | None
    held: str | None
    """Why it cannot go on, if it is held."""
    error: str | None
    waiting_for: tuple[Request, ...] = ()
    report: Any = field(default=None, hash=False)
    """As JSON: the last value that `flow.report` was given."""
    mended_by: str | None = None
    """If it has failed or was canceled, the id of a retry that has since succeeded."""


class RunFailed(Exception):
    """The run has ended in an error, or was canceled. Its cause is the exception that ended it."""

    def __init__(self, run: Run[Any]) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return f"run {self.run.id} ended at {self.run.node}: {self.run.error}"


def run_from(store: Store, row: RunRow, run: StoredRun | None = None) -> Run[Any]:
    """`run` is that run, if some of its log has been folded already."""
    identity, summary = row.identity, row.summary
    run = run or StoredRun(store, identity)
    held = error = None
    requests: list[Request] = []
    if summary.held or summary.status not in ("new", "success"):
        run.glance()
        held, error = run.state.held, run_error(run)
    for each in open_requests(run) if summary.status in UNFINISHED else ():
        until = None if each.until is None else to_datetime(each.until)
        requests.append(Request(each.id, each.kind, each.name, until, each.about, each.child))
    due = summary.wake_at if summary.status == "waiting" else None
    return Run[Any](
        id=identity.id,
        workflow=identity.workflow,
        key=identity.key,
        status=summary.status,
        node=summary.node,
        started_at=to_datetime(identity.started_at),
        wakes_at=None if due is None else to_datetime(due),
        held=held and why_held(run, held),
        error=error["message"] if error else None,
        waiting_for=tuple(requests),
        report=without_zones(_report_in(run, summary.labels)),
        mended_by=row.mended_by,
    )


def _report_in(run: StoredRun, labels: Digest | None) -> Value:
    if labels is None or run.payloads.is_erased:
        return None
    with suppress(KeyError, msgspec.DecodeError):  # a node may have set a label of that name
        return msgspec.json.decode(run.payloads.read_json(labels)[REPORT])
    return None


def value_in(payloads: Payloads, *outputs: Batch) -> Value:
    """A copy of the one item's JSON. For a node that gave any other number of items, their list."""
    batch = next((each for each in outputs if each.count), None)
    if batch is None:
        return []
    if batch.payload is None or payloads.is_erased:
        values = [msgspec.to_builtins(item.json) for item in payloads.items(batch)]
    else:
        values = [item.json for item in decode_items(payloads.read(batch.payload))]
    return values[0] if len(values) == 1 else values


def _last_task(store: Store, row: RunRow) -> TaskRecorded | None:
    """A Python workflow ends with it, which spares folding the whole log."""
    for stored in store.events(row.identity.id, max(0, row.summary.seq - 2)):
        if (
            isinstance(task := from_row(stored).event, TaskRecorded)
            and task.node == row.summary.node
        ):
            return task
    return None


def result_of(store: Store, row: RunRow, sealer: Sealer) -> Value:
    """Of a finished run. Raises `RunFailed`."""
    run = StoredRun(store, row.identity, sealer)
    if row.summary.status == "success" and (task := _last_task(store, row)):
        run.payloads.check_kept()
        return value_in(run.payloads, *task.outputs)
    run.glance()
    if error := run_error(run):
        failure = RunFailed(run_from(store, row))
        if "description" in error:
            failure.add_note(error["description"])
        if EXCEPTION in error.get("details", {}):
            raise failure from exception_of(Failure(error["message"], details=error["details"]), "")
        raise failure
    run.payloads.check_kept()
    return value_in(run.payloads, *run.state.last_task.outputs) if run.state.last_task else []
