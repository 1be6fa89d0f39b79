"""The list of the runs that operators have erased, by which a restored backup is erased again.

It has nothing of their data, nor the text by which they were found, and it outlasts pruning.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from ....store.formats import ERASURES_SCOPE
from ....store.interface import Store
from ....store.records import Records
from ....store.rows import RunRow
from ..commits import write_in_batches


class ErasedRun(Struct, frozen=True):
    id: Annotated[str, Meta(pattern="^[!-~]{1,100}$")]
    by: str
    at: Annotated[datetime, Meta(tz=True)]


ERASURES = Records(ERASURES_SCOPE, ErasedRun)
UNDER_WAY = Records("erasures under way", bytes)
"""Both are by run id. No search finds a run again once it has lost its data, so these are how an
erasure by a search is completed."""


def note_begun(store: Store, erasures: Mapping[str, ErasedRun]) -> None:
    """The first entry for a run stays."""
    new = (each for run, each in erasures.items() if ERASURES.get(store, run) is None)
    write_in_batches(store, (ERASURES.put(each.id, each) for each in new))
    write_in_batches(store, (UNDER_WAY.put(run, b"") for run in erasures if store.run(run)))


def note_complete(store: Store, runs: Iterable[str]) -> None:
    write_in_batches(store, map(UNDER_WAY.delete, runs))


def is_left_to_erase(store: Store, row: RunRow) -> bool:
    """One that its workflow's settings have erased is still in any memory that it wrote to."""
    run = row.identity.id
    return bool(row.identity.salt or UNDER_WAY.get(store, run)) or not ERASURES.get(store, run)
