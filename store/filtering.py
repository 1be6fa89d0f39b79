"""Turns a `RunFilter` into SQL that SQLite and PostgreSQL both take."""

from collections.abc import Sequence
from typing import Any

from ..engine.events import UNFINISHED
from .rows import RunFilter

# It takes one look in the index of origins for each retry, and none for a run that has not failed.
MENDED_BY = """case when runs.status in ('error', 'canceled') then (
    with recursive retries (id, status) as (
        select id, status from runs as retry where origin = runs.id and mode = 'retry'
        union select retry.id, retry.status from retries join runs as retry
        on retry.origin = retries.id and mode = 'retry' and retries.status != 'success'
    ) select min(id) from retries where status = 'success'
) end"""

_CONDITIONS = {
    "workflow": "? in (workflow, workflow_name)",
    "workflow_like": "lower(workflow_name || ' ' || workflow) like ?",
    "since": "started_at >= ?",
    "until": "started_at < ?",
    "ended_since": f"status not in {UNFINISHED} and updated_at >= ?",
    "active_since": "updated_at >= ?",
    "idle_since": "updated_at < ?",
    **{name: f"{name} = ?" for name in ("key", "node", "parent", "origin", "held")},
    "below": "rowid < ?",
    "down_to": "rowid >= ?",
}
"""By the field of the filter that has the value for it."""


def condition_of(matching: RunFilter) -> tuple[str, list[Any]]:
    """On the table of runs, with a value for each `?`."""
    assert matching.before is None, "it has to be looked up, and given as `below`"
    parts: dict[str, Sequence[Any]] = {"true": ()}
    lists = {"status": matching.statuses, "id": matching.ids, "salt": matching.salts}
    for column, values in lists.items():
        if values:
            parts[f"{column} in ({', '.join('?' * len(values))})"] = values
    for field, condition in _CONDITIONS.items():
        if (value := getattr(matching, field)) is not None:
            parts[condition] = [value]
    if (prefix := matching.id_prefix) is not None:
        parts["id between ? and ?"] = [prefix, f"{prefix}~"]
    if matching.is_held:
        parts["held is not null"] = ()
    if matching.is_mended is not None:
        parts[f"({MENDED_BY}) is {'not null' if matching.is_mended else 'null'}"] = ()
    return " and ".join(parts), [value for values in parts.values() for value in values]
