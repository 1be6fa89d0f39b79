"""Stores the payloads of a large write ahead of it, in commits of their own.

One commit of hundreds of megabytes would keep every other run waiting. Payloads that nothing names
yet do no harm, so they go first, a few at a time. The events that name them follow in the last
commit, which alone decides whether the write has happened.

If that write would have created the run and is never made, its payloads belong to no run. A record
notes such a run from the first stage to the last, so that `removing` can find and delete them.
"""

from collections.abc import Iterator

from msgspec import structs

from ..engine.data import Digest
from .interface import Store
from .removing import STRAYS
from .rows import Body, Change, Staged, Write

STAGE_BYTES = 4 * 1024 * 1024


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
        version = STRAYS.read(store, run)[1] if is_new else 0
        for portion in _portions(payloads):
            changes = [STRAYS.put(run, store.now(), version)] if is_new else []
            yield Write(staged=[Staged(run, portion, is_new)], changes=changes)
            version += 1
        if is_new:
            closing.append(STRAYS.delete(run, version))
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
