"""Copies data from one run to another: for a sub-workflow, a fork or an export."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, partial

from msgspec import structs

from ..engine.data import Batch, Digest
from ..nodes.sdk.items import File, Item
from ..nodes.sdk.threads import MANY_BYTES, MANY_ITEMS
from ..store.log_format import DIGEST_LENGTH, DIGEST_PATTERN, digest_of
from ..store.rows import Body, Deferred
from .payloads import Payloads
from .pieces import stream_of
from .sealed import for_readers

_QUOTED_DIGEST = re.compile(rb'"(%b)"' % DIGEST_PATTERN)


def redaction_mark(salt: bytes, digest: Digest, masked: bytes) -> bytes:
    """A payload that says that another is kept with its resume tokens masked, as in an export."""
    return f"{digest} is redacted to {digest_of(salt, masked)}".encode()


def adopt(target: Payloads, items: Iterable[Item], source: Payloads) -> list[Item]:
    """Another run's items, with their files copied to the target and their secrets made known."""

    @cache
    def copy(digest: Digest) -> Digest:
        writer = target.writer()
        for piece in source.stream(digest):
            target.secrets.learn(source.secrets.known)
            writer.write(piece)
        return writer.finish()

    def copied(files: dict[str, File]) -> dict[str, File]:
        return {
            field: structs.replace(file, payload=copy(file.payload))
            for field, file in files.items()
        }

    adopted = [Item(each.json, each.paired, each.binary and copied(each.binary)) for each in items]
    target.secrets.learn(source.secrets.known)
    return adopted


def is_much(payloads: Payloads, batches: Sequence[Batch]) -> bool:
    """Whether copying those items, with their files, belongs in a thread."""
    if sum(batch.count for batch in batches) > MANY_ITEMS:
        return True
    size = sum(payloads.size(batch.payload) for batch in batches if batch.payload)
    items = (item for batch in batches for item in payloads.items(batch))
    files = (file for item in items for file in (item.binary or {}).values())
    return size > MANY_BYTES or sum(file.size for file in files) > MANY_BYTES


def named_in(payloads: Payloads, roots: Iterable[bytes]) -> dict[Digest, Body]:
    """The stored payloads that those pieces of JSON name, directly or through others.

    One that is redacted comes with its mark.
    """
    salt, unseen = payloads.salt, set(payloads.digests())
    found: dict[Digest, Body] = {}

    def add(digest: Digest) -> bytes:
        stored = payloads.stored(digest)
        found[digest] = Deferred(len(stored), partial(payloads.stored, digest))
        mark = redaction_mark(salt, digest, stored)
        if digest_of(salt, mark) in unseen:
            found[digest_of(salt, mark)] = mark
        return stored

    named = [name for root in roots for name in _digests_in([root])]
    while named:
        if (digest := named.pop()) in unseen:
            unseen.remove(digest)
            named += _digests_in(stream_of(add(digest), add, for_readers))
    return found


def _digests_in(pieces: Iterable[bytes]) -> set[Digest]:
    found: set[bytes] = set()
    overlap = b""
    for piece in pieces:
        found.update(_QUOTED_DIGEST.findall(overlap + piece))
        overlap = piece[-DIGEST_LENGTH - 1 :]
    return {name.decode() for name in found}
