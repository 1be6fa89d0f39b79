"""Which of the runs that match a search a deed is done to. `--all` and the API both go by this."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from ...engine import reasons
from ...engine.events import UNFINISHED, Status
from ...runs.relatives import is_imported, retry_of
from ...runs.run import StoredRun
from ...store.interface import Store
from ...store.rows import RunRow
from ..shared.state import is_fork
from ..upkeep.erasing.ledger import is_left_to_erase

BulkAction = Literal["retry", "cancel", "resume", "release", "move", "erase"]

_NOT_RELEASED = {
    None: "not held",
    reasons.Imported.__name__: "imported",
    reasons.WorkflowPaused.__name__: "paused",
    reasons.Queued.__name__: "queued",
}


class BulkRule(Struct, frozen=True):
    statuses: tuple[Status, ...]
    """Those that are searched, unless the user names others."""
    why_left_out: Callable[[Store, RunRow], str | None] = lambda store, row: None
    """In words that follow a number."""


def _why_not_retried(store: Store, row: RunRow) -> str | None:
    if retry_of(store, row.identity.id):
        return "already retried"
    if is_imported(store, row.identity.id):
        return "imported"
    if row.identity.origin or row.identity.parent:
        state = StoredRun(store, row.identity).replay().state
        if is_fork(state.private_to):
            return "forked"
        if state.parent and state.parent.is_waiting:
            return "called as a sub-workflow"
    return None


def _why_not_resumed(store: Store, row: RunRow) -> str | None:
    """A caller would hand the data on to its sub-workflow, which might then get it twice."""
    if row.summary.held:
        return "held"
    awaited = {wait.awaits for _, wait in StoredRun(store, row.identity).glance().state.waits}
    if "callback" in awaited:
        return None
    return "waiting for a sub-workflow" if "child" in awaited else "not waiting for data"


def _why_not_erased(store: Store, row: RunRow) -> str | None:
    if row.summary.status in UNFINISHED:
        return "unfinished"
    return None if is_left_to_erase(store, row) else "already erased"


BULK_RULES: dict[BulkAction, BulkRule] = {
    "retry": BulkRule(("error",), _why_not_retried),
    "cancel": BulkRule(UNFINISHED),
    "resume": BulkRule(("waiting",), _why_not_resumed),
    "release": BulkRule(UNFINISHED, lambda store, row: _NOT_RELEASED.get(row.summary.held)),
    "move": BulkRule(("new", "waiting")),
    "erase": BulkRule((), _why_not_erased),
}
