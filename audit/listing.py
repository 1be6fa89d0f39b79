"""Runs and events as the command line and the API list them in JSON."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct, structs

from ..engine.events import UNFINISHED, CallStarted, Entry, Status, StepRequested
from ..nodes.sdk.moments import iso
from ..nodes.sdk.values import JsonObject
from ..runs.relatives import retry_of
from ..runs.run import StoredRun
from ..store.interface import Store
from ..store.rows import RunRow
from .causes import failure_of
from .model_calls import recorded_with
from .phrases import one_line
from .python_steps import exception_in, traceback_of
from .words import describe


class ListedRun(Struct, frozen=True, rename="camel"):
    id: str
    status: Status
    workflow: str
    workflow_name: str
    mode: str
    key: str | None
    steps: int
    node: str | None
    started_at: str
    stopped_at: str | None
    wait_till: str | None
    held: str | None
    parent: str | None
    origin: str | None
    mended_by: str | None
    erased: bool


def listed_run(row: RunRow) -> ListedRun:
    identity, summary = row.identity, row.summary
    due = summary.wake_at if summary.status == "waiting" else None
    return ListedRun(
        id=identity.id,
        status=summary.status,
        workflow=identity.workflow,
        workflow_name=identity.workflow_name,
        mode=identity.mode,
        key=identity.key,
        steps=summary.step,
        node=summary.node,
        started_at=iso(identity.started_at),
        stopped_at=None if summary.status in UNFINISHED else iso(summary.updated_at),
        wait_till=None if due is None else iso(due),
        held=summary.held,
        parent=identity.parent,
        origin=identity.origin,
        mended_by=row.mended_by,
        erased=not identity.salt,
    )


class FoundRun(ListedRun, frozen=True):
    error: Annotated[str | None, Meta(description="The start of its message.")]
    retried_as: str | None


def found_run(store: Store, row: RunRow) -> FoundRun:
    failure = failure_of(store, row)
    return FoundRun(
        **structs.asdict(listed_run(row)),
        error=failure and one_line(failure.message),
        retried_as=retry_of(store, row.identity.id),
    )


def listed_entry(run: StoredRun, entry: Entry) -> JsonObject:
    place = {"seq": entry.seq, "step": entry.step, "at": iso(entry.at)}
    listed = place | msgspec.to_builtins(entry.event) | {"text": describe(run, entry)}
    if traceback := traceback_of(run, exception_in(run, entry.event)):
        listed["traceback"] = traceback
    recorded = recorded_with(run, entry.event)
    return listed | {"content": msgspec.to_builtins(recorded)} if recorded else listed


def is_about(entry: Entry, node: str | None, step: int | None) -> bool:
    """None stands for any."""
    event = entry.event
    nodes = [None, getattr(event, "node", None), getattr(event, "target", None)]
    nodes += [event.sub_node] if isinstance(event, CallStarted) else []
    nodes += [event.by] if isinstance(event, StepRequested) else []
    return node in nodes and step in (None, entry.step)
