"""Searches that answer within a time limit, however many runs there are, and say where to go on."""

from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from ...audit.failures import FailureGroup, failure_groups
from ...audit.listing import FoundRun, found_run
from ...audit.search import Scan
from ...engine.events import Status
from ...nodes.sdk.moments import iso
from ...store.interface import Store
from .operation import Operations
from .run_queries import Filters, Limit

OPERATIONS = Operations()

TimeLimit = Annotated[int, Meta(ge=0, le=10_000, description="Go to no further run after so long.")]
Next = Annotated[str | None, Meta(description="For `before`. Null once no run is left.")]


class TimedFilters(Filters, frozen=True):
    before: Annotated[str, Meta(description="The `next` of the reply before.")] | None = None
    time_limit_ms: TimeLimit = 500

    def scan(self, store: Store, statuses: tuple[Status, ...] = ()) -> Scan:
        """`statuses` holds unless the filters name others."""
        return Scan(store, self.search(self.before).by_default(statuses), self.time_limit_ms)


class SearchQuery(TimedFilters, frozen=True):
    limit: Limit = 100


class Found(Struct):
    runs: list[FoundRun]
    named: Annotated[
        list[FoundRun], Meta(description="Those whose id or key is `text`, however old they are.")
    ]
    next: Next
    reached: Annotated[str | None, Meta(description="When the run that `next` names began.")]


class Count(Struct):
    runs: int
    next: Next


class Failures(Struct):
    groups: list[FailureGroup]
    next: Next


@OPERATIONS.add("GET", "/search", "read")
def search_runs(store: Store, query: SearchQuery) -> Found:
    """Find runs, newest first, with their errors. A reply may have none, and still a `next`."""
    scan = query.scan(store)
    named = [found_run(store, row) for row in (() if query.before else scan.named())]
    rows = [*islice(scan, query.limit + 1)]
    page = [found_run(store, row) for row in rows[: query.limit]]
    cursor = page[-1].id if len(rows) > len(page) else scan.stopped_after
    last = store.run(cursor) if cursor else None
    return Found(page, named, cursor, last and iso(last.identity.started_at))


@OPERATIONS.add("GET", "/search/count", "read")
def count_runs(store: Store, query: TimedFilters) -> Count:
    """Count the runs that match. Add up the replies until `next` is null."""
    scan = query.scan(store)
    return Count(scan.count(), scan.stopped_after)


@OPERATIONS.add("GET", "/failures", "read")
def group_failures(store: Store, query: TimedFilters) -> Failures:
    """Group failed runs by workflow, node and cause. Add up the replies until `next` is null."""
    scan = query.scan(store, ("error",))
    return Failures(failure_groups(store, scan), scan.stopped_after)
