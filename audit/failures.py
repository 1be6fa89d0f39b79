"""Failed runs, in groups that have the same cause."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..nodes.sdk.moments import iso
from ..runs.relatives import retry_of
from ..store.interface import Store
from ..store.rows import RunRow
from .causes import cause_of, failure_of
from .phrases import one_line

State = Literal["open", "retried", "mended"]


class FailureGroup(Struct, rename="camel"):
    cause: Annotated[str, Meta(description="For the filter `cause`.")]
    state: Annotated[
        State, Meta(description="`retried` if the retry is under way or has failed too.")
    ]
    workflow: str
    workflow_name: str
    node: str | None
    error: Annotated[str | None, Meta(description="Of the newest run. Null if it is erased.")]
    last_at: Annotated[str, Meta(description="When the last of them failed.")]
    runs: int = 0


def failure_groups(store: Store, rows: Iterable[RunRow]) -> list[FailureGroup]:
    """The rows come newest first."""
    groups: dict[tuple[str, State], FailureGroup] = {}
    for row in rows:
        identity, failure, at = row.identity, failure_of(store, row), iso(row.summary.updated_at)
        state = "mended" if row.mended_by else "retried" if retry_of(store, identity.id) else "open"
        if (key := (cause_of(row, failure), state)) not in groups:
            place = identity.workflow, identity.workflow_name, row.summary.node
            groups[key] = FailureGroup(*key, *place, failure and one_line(failure.message), at)
        group = groups[key]
        group.runs, group.last_at = group.runs + 1, max(group.last_at, at)
    return [*groups.values()]
