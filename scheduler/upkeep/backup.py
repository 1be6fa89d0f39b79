"""Copies a database to a file, and holds in the copy what may be out of date when it is restored.

That is its unfinished runs, which must not go on twice, and its tokens, which may get revoked.
"""

import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import structs

from ...engine import reasons
from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED, Entry, RunHeld
from ...engine.outcomes import Hold
from ...store import open_store
from ...store.interface import Store, write_now
from ...store.log_format import to_rows
from ...store.rows import Append, Claim, Post, RunFilter, RunRow, Write
from ...store.syncing import sync_folder
from ..vault.tokens import hold_tokens
from .commits import RUNS_PER_BATCH

BACKUP_OWNER = "backup"


def back_up(store: Store, target: Path, now: Millis) -> int:
    """The file appears whole or not at all. Returns how many unfinished runs it holds."""
    try:
        if target.exists():
            raise FileExistsError
        with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as folder:
            draft = Path(folder, "draft.db")
            store.copy_to(draft)
            with closing(open_store(str(draft), "write")) as copy:
                held = hold_unfinished(copy, now)
                hold_tokens(copy)
            draft.rename(target)
        sync_folder(target.parent)
    except FileExistsError:
        raise Refusal(f"{target} exists already. Give a new name") from None
    except OSError as error:
        raise Refusal(f"cannot write {target}: {error.strerror}") from None
    return held


def hold_unfinished(store: Store, now: Millis) -> int:
    """Holds every unfinished run of a store that nobody else is using, and counts them."""
    count = 0
    for rows in store.pages_of_runs(RunFilter(UNFINISHED, limit=RUNS_PER_BATCH)):
        write_now(store, *(write for row in rows for write in _hold(store, row, now)))
        count += len(rows)
    return count


def _hold(store: Store, row: RunRow, now: Millis) -> list[Write]:
    """A hold can follow any event, so the log need not be folded, or even be sound."""
    name, summary, reason = row.identity.id, row.summary, reasons.Restored()
    last = next(store.events(name, summary.seq - 1), None)
    entry = Entry(summary.seq + 1, last.step if last else 0, now, RunHeld(reason))
    held = structs.replace(
        summary,
        status="new" if summary.status == "new" else "waiting",
        seq=entry.seq,
        updated_at=now,
        wake_at=None,
        held=type(reason).__name__,
    )
    events = to_rows(name, [entry], last.hash if last else b"")
    append = Append(row.identity, BACKUP_OWNER, summary.seq, events, held, release=True)
    # An unread message might release it, so the hold is also the last message.
    posts = [Post(name, msgspec.json.encode(Hold(reason)))] if store.inbox(name) else []
    return [Write(claims=[Claim(name, BACKUP_OWNER, row.owner)]), Write([append], posts=posts)]
