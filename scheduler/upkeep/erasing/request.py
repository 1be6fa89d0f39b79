"""An erasure that an operator asks for."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from ....engine.errors import Refusal
from ....engine.events import UNFINISHED
from ....nodes.sdk.moments import to_datetime
from ....runs.relatives import Relative, copy_holders
from ....store.bucket.sweeping import sweep
from ....store.interface import Store, StoreError
from ....store.rows import RunRow
from ...vault.credentials import Vault
from ...vault.key import Key
from ...vault.sealing import Sealer
from ...writer import Writer
from .ledger import UNDER_WAY, ErasedRun, is_left_to_erase, note_begun, note_complete
from .leftovers import clear_leftovers
from .memories import forget
from .outside import delete_noted_rows
from .runs import erase_runs


class Erasure(Struct, frozen=True):
    erased: list[str]
    copies: list[Relative]
    """The runs that were given some of the data, and have not been erased."""
    unfinished: list[str] = []
    """The runs that match the search, and keep their data since they have not finished."""


class Incomplete(Exception):
    """The runs' own data is deleted, but not all else is done. Erasing them again goes on."""

    def __init__(self, erasure: Erasure, causes: list[str]) -> None:
        super().__init__(f"the erasure is not complete: {'; '.join(causes)}. Erase again")
        self.erasure = erasure


def erase(
    store: Store, rows: Sequence[RunRow], by: str, key: Key, *, dry_run: bool = False
) -> Erasure:
    """Erasing a run again does no harm, and completes an erasure that was cut short."""
    for row in rows:
        if row.summary.status in UNFINISHED:
            raise Refusal(
                f"run {row.identity.id} has not finished: its status is {row.summary.status}. "
                "Cancel it first"
            )
    return _erase(store, rows, _entries(store, rows, by), key, dry_run=dry_run)


def erase_found(
    store: Store, found: Sequence[RunRow], by: str, key: Key, *, dry_run: bool
) -> Erasure:
    """For the runs that a search has found. It also completes any erasure that was cut short."""
    rows = [row for row in reversed(found) if row.summary.status not in UNFINISHED]
    unfinished = [row.identity.id for row in found if row.summary.status in UNFINISHED]
    rows = [row for row in rows if is_left_to_erase(store, row)]
    chosen = {row.identity.id for row in rows}
    rows += filter(None, (store.run(each) for each in UNDER_WAY.all(store) if each not in chosen))
    return _erase(store, rows, _entries(store, rows, by), key, unfinished, dry_run=dry_run)


def erase_again(store: Store, earlier: Sequence[ErasedRun], key: Key, *, dry_run: bool) -> Erasure:
    """For a restored backup. The whole list goes into its ledger, since an older one may follow."""
    rows = [row for each in earlier if (row := store.run(each.id)) and is_left_to_erase(store, row)]
    due = {row.identity.id for row in rows}
    entries = {each.id: each for each in earlier if each.id in due or not store.run(each.id)}
    return _erase(store, rows, entries, key, dry_run=dry_run)


def _entries(store: Store, rows: Sequence[RunRow], by: str) -> dict[str, ErasedRun]:
    now = to_datetime(store.now())
    return {row.identity.id: ErasedRun(row.identity.id, by, now) for row in rows}


def _erase(
    store: Store,
    rows: Sequence[RunRow],
    entries: Mapping[str, ErasedRun],
    key: Key,
    unfinished: Sequence[str] = (),
    *,
    dry_run: bool,
) -> Erasure:
    names = list(dict.fromkeys(row.identity.id for row in rows))
    if dry_run:
        return Erasure(names, copy_holders(store, rows), [*unfinished])
    note_begun(store, entries)
    if not names:
        return Erasure([], [], [*unfinished])
    copies = [*forget(store, rows, Sealer(key)), *copy_holders(store, rows)]
    erase_runs(store, {name: entries[name].by for name in names}, store.now(), key)
    readers, causes = delete_noted_rows(store, Vault(store, Writer(store), key), names)
    holders = {each.id: each for each in (*readers, *copies) if store.has_data(each.id)}
    erasure = Erasure(names, list(holders.values()), [*unfinished])
    try:
        clear_leftovers(store)
    except StoreError as error:
        causes.append(f"the deleted data may still be on disk: {error}")
    try:
        sweep(store)
    except StoreError as error:
        causes.append(f"objects are still in the bucket: {error}")
    if causes:
        raise Incomplete(erasure, causes)
    note_complete(store, names)
    return erasure
