"""Moves everything from one store to another, so that each run goes on in just one of them."""

from contextlib import closing
from itertools import chain

from msgspec import Struct

from ...engine.errors import Refusal
from ...engine.events import UNFINISHED
from ...nodes.sdk.moments import iso
from ...store import open_store
from ...store.bucket.copying import check_objects
from ...store.interface import Store
from ...store.location import shown
from ...store.records import Records
from ..vault.key import Key, agree_on

ARRIVALS = Records("migrations", bytes)
"""Records named by the note on their source's seal. One is stored in the commit of its copy."""


class Migration(Struct, frozen=True):
    runs: int
    unfinished: int
    was_done: bool


def migrate(source_db: str, target_db: str, key: Key) -> Migration:
    """Seals the source, and then copies it in one commit. After a crash, call it again."""
    destination = f"migrated to {shown(target_db)} at "
    with closing(open_store(source_db, "read")) as source:
        note = source.seal_note()
        if note is not None and not note.startswith(destination):
            raise Refusal(f"{shown(source_db)} has already been {note}")

        with closing(open_store(target_db, "create")) as target:
            was_done = note is not None and ARRIVALS.get(target, note) is not None
            if not was_done:
                _check_empty(target, target_db)
                if note is None:
                    check_objects(source)  # they stay where they are, and their pointers move
                    note = _seal(source_db, destination + iso(source.now()), key)
                if source.seal_note() != note:
                    raise Refusal(
                        f"{shown(source_db)} is read from a standby that is behind its primary."
                        " Run this command again when it has caught up"
                    )
                rows = chain(source.dump(), [("records", (ARRIVALS.scope, note, b"", 1))])
                target.load(rows, source.format)
        statuses = source.census(0).statuses
    unfinished = sum(statuses.get(status, 0) for status in UNFINISHED)
    return Migration(sum(statuses.values()), unfinished, was_done)


def _check_empty(target: Store, name: str) -> None:
    if any(target.dump()):
        raise Refusal(
            f"{shown(name)} is not empty. Migrate to a new database, before anything else uses it"
        )


def _seal(db: str, note: str, key: Key) -> str:
    with closing(open_store(db, "write")) as source:
        if key.exists():  # its fingerprint goes along, so that no other key is taken there
            agree_on(key, source)
        source.seal(note)
    return note
