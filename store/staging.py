"""Stores the payloads of a large write ahead of it, in commits of their own.

One commit of hundreds of megabytes would keep every other run waiting. Payloads that nothing names
yet do no harm, so they go first, a few at a time. The events that name them follow in the last
commit, which alone decides whether the write has happened.

If that write would have created the run and is never made, its payloads belong to no run. A record
notes such a run from the first stage to the last, so that they can be found and deleted.
"""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import structs

from ..engine.data import Digest
from .interface import Conflict, Store, write_now
from .records import Records
from .rows import Body, Change, Staged, Write

STAGE_BYTES = 4 * 1024 * 1024
ABANDONED_AFTER_MS = 3_600_000

STAGING = Records("staging", int)
"""When payloads were last stored for a run that does not exist yet, by the run's id."""


def needs_stages(write: Write) -> bool:
    return bool(write.deferred) or write.payload_bytes > STAGE_BYTES


def in_stages(store: Store, write: Write) -> Iterator[Write]:
    """Commit each before asking for the next, and stop at one that is refused.

    Asking may block, since that is when the payloads are read.
    """
    while write.deferred:
        write.include(write.deferred.pop()())
    if not needs_stages(write):
        yield write
        return
    parts = [(each.identity.id, each.payloads, not each.after_seq) for each in write.appends]
    parts += [(each.run, each.payloads, False) for each in write.posts]
    closing: list[Change] = []
    for run, payloads, is_new in parts:
        version = STAGING.read(store, run)[1] if is_new else 0
        for portion in _portions(payloads):
            changes = [STAGING.put(run, store.now(), version)] if is_new else []
            yield Write(staged=[Staged(run, portion)], changes=changes)
            version += 1
        if is_new:
            closing.append(STAGING.delete(run, version))
    yield structs.replace(
        write,
        appends=[structs.replace(each, payloads={}) for each in write.appends],
        posts=[structs.replace(each, payloads={}) for each in write.posts],
        changes=write.changes + closing,
    )


def _portions(payloads: dict[Digest, Body]) -> Iterator[dict[Digest, Body]]:
    portion: dict[Digest, Body] = {}
    size = 0
    for digest, body in payloads.items():
        portion[digest] = bytes(body)
        if (size := size + len(body)) >= STAGE_BYTES:
            yield portion
            portion, size = {}, 0
    if portion:
        yield portion


def drop_abandoned(store: Store) -> None:
    """Deletes what was staged by a process that died before it could create the run."""
    long_ago = store.now() - ABANDONED_AFTER_MS
    for run, at in STAGING.all(store).items():
        with suppress(Conflict):  # it is alive after all, or another process is doing the same
            for write in undoing(store, run) if at < long_ago else ():
                write_now(store, write)


def undoing(store: Store, run: str) -> Iterator[Write]:
    """Deletes what was staged for a run that was never created. Use it like `in_stages`.

    Each write moves the record on, so that whoever may still be staging is refused.
    """
    at, version = STAGING.read(store, run)
    if at is None:
        return
    while store.digests(run) and not store.run(run):
        yield Write(changes=[STAGING.put(run, at, version)], erasures=[run])
        version += 1
    yield Write(changes=[STAGING.delete(run, version)])
