"""The stored form of events and workflows, and the hashes that name and chain them."""

from hashlib import sha256
from typing import get_args

import msgspec

from ..engine.data import Digest
from ..engine.events import Entry, Event
from ..engine.workflow import Workflow
from .interface import StoreError
from .rows import EventRow

DIGEST_LENGTH = 32
"""Hex digits: 128 bits."""

encode_event = _encode = msgspec.json.Encoder().encode
_DECODERS = {kind.__name__: msgspec.json.Decoder(kind).decode for kind in get_args(Event)}
_TAG_LENGTH = len('{"type":"",')


def first_link(run: str) -> bytes:
    """What the first event's hash is chained to, so that a log cannot pass for another run's."""
    return sha256(run.encode()).digest()


def chain(previous: bytes, seq: int, step: int, kind: str, at: int, body: str) -> bytes:
    return sha256(previous + f"{seq} {step} {kind} {at} {body}".encode()).digest()


def to_row(run: str, entry: Entry, previous: bytes) -> EventRow:
    seq, step, kind, at = entry.seq, entry.step, type(entry.event).__name__, entry.at
    # The type has a column of its own. Every event has a field after it.
    body = "{" + _encode(entry.event)[_TAG_LENGTH + len(kind) :].decode()
    return EventRow(run, seq, step, kind, at, body, chain(previous, seq, step, kind, at, body))


def from_row(row: EventRow) -> Entry:
    try:
        return Entry(row.seq, row.step, row.at, _DECODERS[row.type](row.body))
    except (KeyError, msgspec.DecodeError) as error:
        raise StoreError(f"event {row.seq} of run {row.run} is damaged: {error}") from None


def digest_of(salt: bytes, data: bytes) -> Digest:
    """Salted, so that once a payload and its salt are erased, its name confirms no guess."""
    hasher = sha256(salt)
    hasher.update(data)
    return hasher.hexdigest()[:DIGEST_LENGTH]


def encode_workflow(workflow: Workflow) -> tuple[str, bytes]:
    """Its hash, and its stored form."""
    body = _encode(workflow)
    return digest_of(b"", body), body


def decode_workflow(body: bytes) -> Workflow:
    return msgspec.json.decode(body, type=Workflow)
