"""An erasure that an operator asks for."""

from collections.abc import Sequence

from msgspec import Struct

from ....engine.errors import Refusal
from ....engine.events import UNFINISHED
from ....runs.relatives import Relative, copy_holders
from ....store.bucket.sweeping import sweep
from ....store.interface import Store, StoreError
from ....store.rows import RunRow
from ...vault.credentials import Vault
from ...vault.key import Key
from ...vault.sealing import Sealer
from ...writer import Writer
from .leftovers import clear_leftovers
from .memories import forget
from .outside import delete_noted_rows
from .runs import erase_runs


class Erasure(Struct, frozen=True):
    erased: list[str]
    copies: list[Relative]
    """The runs that were given some of the data, and have not been erased."""


class Incomplete(Exception):
    """The runs' own data is deleted, but not all else is done. Erasing them again goes on."""

    def __init__(self, erasure: Erasure, causes: list[str]) -> None:
        super().__init__(f"the erasure is not complete: {'; '.join(causes)}. Erase again")
        self.erasure = erasure


def erase(store: Store, rows: Sequence[RunRow], by: str, key: Key) -> Erasure:
    """Erasing a run again does no harm, and completes an erasure that was cut short."""
    for row in rows:
        if row.summary.status in UNFINISHED:
            raise Refusal(
                f"run {row.identity.id} has not finished: its status is {row.summary.status}. "
                "Cancel it first"
            )
    names = list(dict.fromkeys(row.identity.id for row in rows))
    copies = [*forget(store, rows, Sealer(key)), *copy_holders(store, rows)]
    erase_runs(store, dict.fromkeys(names, by), store.now(), key)
    readers, causes = delete_noted_rows(store, Vault(store, Writer(store), key), names)
    holders = {each.id: each for each in (*readers, *copies) if _has_data(store, each.id)}
    erasure = Erasure(names, list(holders.values()))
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
    return erasure


def _has_data(store: Store, run: str) -> bool:
    return (row := store.run(run)) is not None and bool(row.identity.salt)
