"""When a `Write` is refused."""

from typing import Protocol

from ..engine.events import UNFINISHED, Status
from .interface import Conflict
from .rows import Staged, Write


class TransactionView(Protocol):
    """What a transaction sees, with its own changes so far. Nobody else can change it meanwhile."""

    def head(self, run: str) -> tuple[int, str | None, Status] | None:
        """The run's last `seq`, its owner and its status."""
        ...

    def has_data(self, run: str) -> bool: ...

    def message_ids(self, run: str) -> set[int]: ...

    def version(self, scope: str, name: str) -> int:
        """0 if there is no such record."""
        ...


def conflict_in(view: TransactionView, write: Write) -> Conflict | None:
    """Every condition is checked before anything is changed, so nothing needs undoing."""
    for append in write.appends:
        run = append.identity.id
        found = (head := view.head(run)) and head[:2]
        if found != ((append.after_seq, append.owner) if append.after_seq else None):
            return Conflict(f"run {run} has moved on, or has another owner")
        if head and append.needs_empty_inbox and view.message_ids(run) - {*append.read_messages}:
            return Conflict(f"run {run} has a message")
        if (origin := append.copied_run) and not view.has_data(origin):
            return Conflict(f"run {origin} has just been erased or pruned")

    for change in write.changes:
        if change.after_version not in (None, view.version(change.scope, change.name)):
            return Conflict(f"{change.scope}/{change.name} has changed")

    for claim in write.claims:
        head = view.head(claim.run)
        if not head or head[1] != claim.previous_owner or head[2] not in UNFINISHED:
            return Conflict(f"run {claim.run} has finished, or has another owner")

    for run in (*write.deletions, *write.erasures):
        if is_unfinished(view, run):
            return Conflict(f"run {run} has not finished")
    return None


def is_wanted(view: TransactionView, staged: Staged) -> bool:
    return is_unfinished(view, staged.run) or (staged.is_new and not view.head(staged.run))


def is_unfinished(view: TransactionView, run: str) -> bool:
    head = view.head(run)
    return head is not None and head[2] in UNFINISHED
