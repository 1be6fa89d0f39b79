"""Stores the payloads of a large write ahead of it, in commits of their own.

One commit of hundreds of megabytes would keep every other run waiting. Payloads that nothing names
yet do no harm, so they go first, a few at a time. The events that name them follow in the last
commit, which alone decides whether the write has happened.

If that write would have created the run and is never made, its payloads belong to no run. A record
notes such a run from the first stage to the last, so that `removing` can find and delete them.

This is also when payloads go to a bucket, if one is chosen. Their rows then hold pointers.
"""

from collections.abc import Generator, Iterator

from msgspec import structs

from ..engine.data import Digest
from ..engine.portions import portions
from .bucket.choice import chosen
from .bucket.outages import BucketError
from .bucket.uploading import MIN_OBJECT_BYTES, Upload, has_objects
from .interface import Store, StoreError
from .removing import STRAYS
from .rows import Body, Change, Staged, Write

STAGE_BYTES = 4 * 1024 * 1024


def needs_stages(store: Store, write: Write) -> bool:
    if write.deferred or (size := write.payload_bytes) > STAGE_BYTES:
        return True
    if size < MIN_OBJECT_BYTES:
        return False
    try:
        parts = (*write.appends, *write.posts)
        return any(has_objects(each.payloads) for each in parts) and chosen(store) is not None
    except StoreError:
        return True  # staging will meet the same error, and has a way to report it


def in_stages(store: Store, write: Write) -> Iterator[Write]:
    """Commit each before asking for the next, and stop at one that is refused.

    Asking may block, since that is when the payloads are read.
    """
    while write.deferred:
        write.include(write.deferred.pop()())
    if not needs_stages(store, write):
        yield write
        return
    parts = [(each.identity.id, each.payloads, not each.after_seq) for each in write.appends]
    parts += [(each.run, each.payloads, False) for each in write.posts]
    closing: list[Change] = []
    for part in parts:
        closing += yield from _stages(store, *part)
    yield structs.replace(
        write,
        appends=[structs.replace(each, payloads={}) for each in write.appends],
        posts=[structs.replace(each, payloads={}) for each in write.posts],
        changes=write.changes + closing,
    )


def _stages(
    store: Store, run: str, payloads: dict[Digest, Body], is_new: bool
) -> Generator[Write, None, list[Change]]:
    """Returns the changes that belong in the last commit."""
    version = STRAYS.read(store, run)[1] if is_new else 0
    bucket = chosen(store) if has_objects(payloads) else None
    if upload := bucket and Upload(store, bucket, run):
        yield Write(changes=upload.beginning())
    for some in portions(payloads.items(), lambda each: len(each[1]), STAGE_BYTES):
        portion: dict[Digest, Body] = {digest: bytes(body) for digest, body in some}
        changes = [STRAYS.put(run, store.now(), version)] if is_new else []
        if upload:
            try:
                portion = upload.send(portion)
            except BucketError:
                yield Write(changes=upload.end())
                raise
            changes.append(upload.renewal())
        yield Write(staged=[Staged(run, portion, is_new)], changes=changes)
        version += 1
    return ([STRAYS.delete(run, version)] if is_new else []) + (upload.end() if upload else [])
