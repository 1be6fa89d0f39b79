"""Lists and reads runs. A log can be long, so each is read beside the event loop."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from ...audit import steps
from ...audit.execution import execution_in_pieces
from ...audit.listing import ListedRun, is_about, listed_entry, listed_run
from ...audit.search import Search, find_runs
from ...audit.views.log import Log
from ...engine.events import Status
from ...nodes.sdk.moments import to_millis
from ...nodes.sdk.values import JsonObject
from ...runs.run import StoredRun, check_step
from ...store.interface import Store
from ...store.rows import RunFilter, RunRow
from .operation import JsonInPieces, Operations, RequestData

OPERATIONS = Operations()

Limit = Annotated[int, Meta(ge=1, le=1000, description="At most so many on the page.")]
Step = Annotated[int, Meta(ge=0, le=10**15)]


class Filters(RequestData, frozen=True):
    status: list[Status] = []
    workflow: Annotated[str, Meta(description="An id or a name.")] | None = None
    workflow_part: Annotated[str, Meta(description="Text in the workflow's id or name.")] | None = (
        None
    )
    since: Annotated[datetime, Meta(tz=True, description="Started since then.")] | None = None
    until: Annotated[datetime, Meta(tz=True, description="Started before then.")] | None = None
    ended_since: Annotated[datetime, Meta(tz=True, description="Ended since then.")] | None = None
    active_since: (
        Annotated[datetime, Meta(tz=True, description="With an event since then.")] | None
    ) = None
    text: (
        Annotated[
            str,
            Meta(
                max_length=2000,
                description="An id, or text in a key, workflow name, error or data.",
            ),
        ]
        | None
    ) = None
    key: str | None = None
    node: Annotated[str, Meta(description="Waiting, failed or ended there.")] | None = None
    error: Annotated[str, Meta(description="Text in the run's error.")] | None = None
    containing: Annotated[list[str], Meta(description="Any of these, in the run's data.")] = []
    whole_words: Annotated[bool, Meta(description="Those texts, but not within a word.")] = False
    label: list[Annotated[str, Meta(pattern="=", description="Execution Data: KEY=VALUE.")]] = []
    parent: str | None = None
    held: bool = False
    held_for: Annotated[str, Meta(description="A reason, as a run's `held` has it.")] | None = None
    cause: Annotated[str, Meta(description="That of a group of `GET /failures`.")] | None = None
    retried: bool | None = None
    mended: Annotated[bool, Meta(description="Failed, and retried with success.")] | None = None

    def search(self, before: str | None = None) -> Search:
        rows = RunFilter(
            statuses=tuple(self.status),
            workflow=self.workflow,
            since=self.since and to_millis(self.since),
            until=self.until and to_millis(self.until),
            ended_since=self.ended_since and to_millis(self.ended_since),
            active_since=self.active_since and to_millis(self.active_since),
            is_mended=self.mended,
            is_held=self.held,
            held=self.held_for,
            key=self.key,
            node=self.node,
            parent=self.parent,
            before=before,
        )
        labels = {key: value for key, _, value in (label.partition("=") for label in self.label)}
        return Search(
            rows,
            error=self.error,
            labels=labels,
            containing=tuple(self.containing),
            whole_words=self.whole_words and bool(self.containing),
            workflow_part=self.workflow_part,
            text=self.text,
            cause=self.cause,
            is_retried=self.retried,
        )


class RunQuery(Filters, frozen=True):
    before: Annotated[str, Meta(description="The `next` of the page before.")] | None = None
    limit: Limit = 100


class RunPage(Struct):
    runs: list[ListedRun]
    next: Annotated[str | None, Meta(description="Null on the last page.")]


class HistoryQuery(RequestData, frozen=True):
    node: str | None = None
    step: Step | None = None
    after: Annotated[Step, Meta(description="The `seq` of the last event that you have.")] = 0
    limit: Limit = 1000


class HistoryPage(Struct):
    events: Annotated[
        list[JsonObject], Meta(description="Each has `seq`, `step`, `type`, `at` and `text`.")
    ]
    next: Annotated[int | None, Meta(description="For `after`. Null on the last page so far.")]


class ReplayQuery(RequestData, frozen=True):
    step: Annotated[Step, Meta(description="0 is the start. The default is the end.")] | None = None


@OPERATIONS.add("GET", "/runs", "read")
def list_runs(store: Store, query: RunQuery) -> RunPage:
    """List runs, newest first."""
    search = query.search(query.before)
    found = list(islice(find_runs(store, search), query.limit + 1))
    page = [listed_run(row) for row in found[: query.limit]]
    return RunPage(page, page[-1].id if len(found) > len(page) else None)


@OPERATIONS.add("GET", "/runs/{run}", "read")
def show_run(store: Store, run: RunRow) -> JsonInPieces:
    """Get a run with its data, in the shape of an n8n execution."""
    return replay_run(store, run, ReplayQuery())


@OPERATIONS.add("GET", "/runs/{run}/replay", "read")
def replay_run(store: Store, run: RunRow, query: ReplayQuery) -> JsonInPieces:
    """Get a run as it was at a step, in the shape of an n8n execution."""
    check_step(run, query.step)
    return JsonInPieces(execution_in_pieces(StoredRun(store, run.identity).replay(query.step)))


@OPERATIONS.add("GET", "/runs/{run}/history", "read")
def run_history(log: Log, query: HistoryQuery) -> HistoryPage:
    """Get a run's events, oldest first."""
    if query.node is not None and query.node not in log.at(0).graph.nodes:
        log.at(None).workflow.node_named(query.node)
    found = list(islice(_wanted(log, query), query.limit + 1))
    page = found[: query.limit]
    return HistoryPage(page, page[-1]["seq"] if len(found) > len(page) else None)


def _wanted(log: Log, query: HistoryQuery) -> Iterator[JsonObject]:
    step = query.step
    run = log.at(seq=query.after) if step is None or query.after else log.at(step - 1)
    for entry in steps.history(run):
        if is_about(entry, query.node, step):
            yield listed_entry(run, entry)
        elif step is not None and entry.step != step and steps.is_over(run.state, step):
            return
