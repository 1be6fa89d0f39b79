"""Runs as an application sees them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

import msgspec

from ..audit.execution import run_error
from ..audit.reasons import why_run_is_held
from ..engine.data import Batch
from ..engine.events import Status
from ..nodes.sdk.items import decode_items
from ..nodes.sdk.moments import to_datetime
from ..nodes.sdk.values import Value
from ..runs.payloads import Payloads, Sealer
from ..runs.run import StoredRun
from ..store.interface import Store
from ..store.rows import RunRow

Out = TypeVar("Out", covariant=True)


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


class RunFailed(Exception):
    """The run has ended in an error, or was canceled. The step's traceback is added as a note."""

    def __init__(self, run: Run[Any]) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return f"run {self.run.id} ended at {self.run.node}: {self.run.error}"


def run_from(store: Store, row: RunRow) -> Run[Any]:
    identity, summary = row.identity, row.summary
    held = error = None
    if summary.held or summary.status in ("error", "canceled"):
        run = StoredRun(store, identity).glance()
        held, error = run.state.held, run_error(run)
    due = summary.wake_at if summary.status == "waiting" else None
    return Run[Any](
        id=identity.id,
        workflow=identity.workflow,
        key=identity.key,
        status=summary.status,
        node=summary.node,
        started_at=to_datetime(identity.started_at),
        wakes_at=None if due is None else to_datetime(due),
        held=held and why_run_is_held(held),
        error=error["message"] if error else None,
    )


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


def result_of(store: Store, row: RunRow, sealer: Sealer) -> Value:
    """Of a finished run. Raises `RunFailed`."""
    run = StoredRun(store, row.identity, sealer).glance()
    if error := run_error(run):
        failure = RunFailed(run_from(store, row))
        if "description" in error:
            failure.add_note(error["description"])
        raise failure
    run.payloads.check_kept()
    return value_in(run.payloads, *run.state.last_task.outputs) if run.state.last_task else []
