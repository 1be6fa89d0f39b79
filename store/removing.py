"""Deletes a large run in many small commits, so that no other writer is kept waiting.

The first commit deletes the run's row, so nobody ever finds half a run. It also records that the
run has left *strays*: rows that belong to no run. Whoever finds that record goes on deleting them,
also after a crash. Payloads that are staged for a run that is never created are strays too.
"""

from collections.abc import Iterator, Sequence

from .bucket.sweeping import ABANDONED_AFTER_MS, letting_go
from .interface import Store
from .records import Records
from .rows import Write
from .tables import BYTES_PER_REMOVAL

STRAYS = Records("staging", int)
"""By the id of a run that does not exist: when payloads were last staged for it, or 0."""


def deletion(store: Store, runs: Sequence[str]) -> Write:
    large = (run for run in runs if store.weight(run) >= BYTES_PER_REMOVAL)
    changes = [STRAYS.put(run, 0) for run in large] + letting_go(store, runs)
    return Write(changes=changes, deletions=[*runs])


def abandoned(store: Store) -> list[str]:
    """The runs that have left strays, unless a process may still be about to create them."""
    long_ago = store.now() - ABANDONED_AFTER_MS
    return [run for run, at in STRAYS.all(store).items() if at < long_ago]


def without_strays(store: Store, run: str) -> Iterator[Write]:
    """Commit each before asking for the next, and stop at one that is refused.

    Each write moves the record on, so that whoever may still be staging is refused.
    """
    at, version = STRAYS.read(store, run)
    if at is None:
        return
    while store.weight(run) and not store.run(run):
        yield Write(
            changes=[STRAYS.put(run, at, version), *letting_go(store, [run])], deletions=[run]
        )
        version += 1
    yield Write(changes=[STRAYS.delete(run, version)])
