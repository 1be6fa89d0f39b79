"""Takes what runs put in Simple Memory and Simple Vector Stores out of the state that runs share.

An exchange and a block of vectors each bear the id of the run that stored them. Those of format 1
do not, and are known by their contents instead.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec

from ....nodes.ai.memory import SESSION_NAMES, exchanges_in
from ....nodes.ai.retrieval.collection import BLOCK, DOCUMENTS, author_of, emptied
from ....runs.payloads import sealed_json
from ....runs.relatives import Relative
from ....runs.run import StoredRun
from ....store.formats import LAST_OLD_START
from ....store.interface import Store, write_now
from ....store.rows import Change, RunRow, Write
from ...conflicts import retry_conflicts_blocking
from ...shared.state import ALL_WORKFLOWS, shared_scope
from ...vault.sealing import Sealer
from .leftovers import private_names
from .unmarked import Contents

Place = tuple[str, str]
"""A record's scope and name."""


def forget(store: Store, rows: Sequence[RunRow], sealer: Sealer) -> list[Relative]:
    """Returns the runs that came later in the same sessions, and so were shown the exchanges."""
    upgrade = store.record(*LAST_OLD_START)
    last_old_start = int(upgrade.value) if upgrade else 0
    older = (row.identity for row in rows if row.identity.started_at <= last_old_start)
    contents = [Contents(StoredRun(store, identity)) for identity in older if identity.salt]
    runs, private = {row.identity.id for row in rows}, private_names(store)

    readers: dict[str, Relative] = {}
    for workflow in {row.identity.workflow for row in rows}:
        old = [each for each in contents if each.workflow == workflow and each.questions]
        for place, name in _names(store, workflow, private):
            if name.startswith(SESSION_NAMES):
                _change(store, sealer, place, partial(_without, runs, old, name, readers))

    common = {name: place for place, name in _names(store, ALL_WORKFLOWS, private)}
    marked = (name.removeprefix(BLOCK) for name in common if name.startswith(BLOCK))
    blocks = (block for block in marked if author_of(block) in runs)
    for block in chain(blocks, *(each.its_blocks() for each in contents)):
        _change(store, sealer, common.get(BLOCK + block), emptied)
        _change(store, sealer, common.get(DOCUMENTS + block), lambda _: [])
    return list(readers.values())


def _names(store: Store, workflow: str, private: list[Place]) -> Iterator[tuple[Place, str]]:
    """Of the workflow's state, and of the copies that forks and trials have made of it."""
    scope, prefix = shared_scope(workflow), f"{workflow}/"
    yield from ((place, place[1]) for place in store.record_names(scope, scope))
    copies = (place for place in private if place[1].startswith(prefix))
    yield from ((place, place[1].removeprefix(prefix)) for place in copies)


def _without(
    runs: set[str],
    contents: list[Contents],
    name: str,
    readers: dict[str, Relative],
    session: Any,
) -> Any:
    """None if nothing is left, since the record's name holds the session's id."""
    exchanges = exchanges_in(session)
    for each in contents:
        for position in [*each.its_exchanges(name, exchanges)]:
            exchanges[position].run = each.run
    kept, erased = list[Any](), None
    for stored, author in zip(session, (each.run for each in exchanges), strict=True):
        if author in runs:
            erased = author
            continue
        kept.append(stored)
        if author and erased:
            readers.setdefault(author, Relative(author, "reader", erased))
    return kept or None


def _change(
    store: Store, sealer: Sealer, place: Place | None, changed: Callable[[Any], Any]
) -> None:
    """A run that is about to store a value that it read before is refused, and reads it again."""

    def attempt() -> None:
        if place is None or (record := store.record(*place)) is None:
            return
        value = msgspec.json.decode(sealer.open(record.value))
        if (new := changed(value)) == value:
            return
        change = Change(*place, None if new is None else sealed_json(sealer, new), record.version)
        write_now(store, Write(changes=[change]))

    retry_conflicts_blocking("an agent's memory", attempt)
