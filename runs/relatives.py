"""The runs that a run came from, and those that came from it."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from ..store.interface import Store
from ..store.records import Records
from ..store.rows import IMPORTS, RunFilter, RunRow

Relation = Literal["fork", "retry", "child", "parent", "origin", "relative", "reader"]
"""A reader is a later run of an agent, whose memory showed it what the run had said."""

RETRIES = Records("retries", str)
"""Records by the id of a run that has been retried, each holding its retry's id."""

SALTS_PER_QUERY = 1000


class Relative(Struct, frozen=True):
    id: str
    relation: Relation
    """What it is to the run that `of` names."""
    of: str


def retry_of(store: Store, run_id: str) -> str | None:
    return RETRIES.get(store, run_id)


def last_retry(store: Store, run_id: str) -> str:
    """The run that has taken that one's place. It is the run itself if it was never retried."""
    while retry := retry_of(store, run_id):
        run_id = retry
    return run_id


def offspring(store: Store, row: RunRow) -> list[RunRow]:
    """Its forks, retries, sub-workflows and error workflow."""
    name = row.identity.id
    return [*store.runs(RunFilter(origin=name)), *store.runs(RunFilter(parent=name))]


def copy_holders(store: Store, rows: Sequence[RunRow]) -> list[Relative]:
    """Every other run that their data can have come from or gone to, unless it is erased."""
    seen = {row.identity.id for row in rows}
    by_salt = _sharing_salts(store, rows)
    pending, holders = deque(rows), list[Relative]()
    while pending:
        row = pending.popleft()
        for relation, other in _next_of_kin(store, row, by_salt.pop(row.identity.salt, [])):
            if other.identity.id not in seen:
                seen.add(other.identity.id)
                pending.append(other)
                if other.identity.salt:
                    holders.append(Relative(other.identity.id, relation, row.identity.id))
    return holders


def _sharing_salts(store: Store, rows: Sequence[RunRow]) -> dict[bytes, list[RunRow]]:
    """Each query reads every run, so it asks for many salts."""
    salts = [*{row.identity.salt for row in rows if row.identity.salt}]
    found: dict[bytes, list[RunRow]] = {}
    for first in range(0, len(salts), SALTS_PER_QUERY):
        for row in store.runs(RunFilter(salts=tuple(salts[first : first + SALTS_PER_QUERY]))):
            found.setdefault(row.identity.salt, []).append(row)
    return found


def _next_of_kin(
    store: Store, row: RunRow, same_salt: list[RunRow]
) -> Iterator[tuple[Relation, RunRow]]:
    identity = row.identity
    if identity.parent and (parent := store.run(identity.parent)):
        yield "parent", parent
    if identity.origin and (origin := store.run(identity.origin)):
        yield "origin", origin
    for other in offspring(store, row):
        if other.identity.origin != identity.id:
            yield "child", other
        else:
            yield "retry" if other.identity.mode == "retry" else "fork", other
    # Partial runs, and forks of a run that has been pruned, are linked by nothing else.
    for other in same_salt:
        yield "relative", other


def is_imported(store: Store, run_id: str) -> bool:
    return store.record(IMPORTS, run_id) is not None
