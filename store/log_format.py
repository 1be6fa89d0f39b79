"""The stored form of events and workflows, and the hashes that name and chain them."""

from hashlib import sha256

import msgspec

from ..engine.data import Digest
from ..engine.events import Entry, Event
from ..engine.workflow import Workflow
from .interface import StoreError
from .rows import EventRow

DIGEST_LENGTH = 32
"""Hex digits: 128 bits."""

encode_event = _encode = msgspec.json.Encoder().encode
_decode_event = msgspec.json.Decoder(Event).decode


def first_link(run: str) -> bytes:
    """What the first event's hash is chained to, so that a log cannot pass for another run's."""
    return sha256(run.encode()).digest()


def chain(previous: bytes, seq: int, step: int, at: int, body: bytes) -> bytes:
    return sha256(b"%b%d %d %d %b" % (previous, seq, step, at, body)).digest()


def to_row(run: str, entry: Entry, previous: bytes) -> EventRow:
    body = _encode(entry.event)
    link = chain(previous, entry.seq, entry.step, entry.at, body)
    kind = type(entry.event).__name__
    return EventRow(run, entry.seq, entry.step, kind, entry.at, body.decode(), link)


def from_row(row: EventRow) -> Entry:
    try:
        return Entry(row.seq, row.step, row.at, _decode_event(row.body))
    except msgspec.DecodeError as error:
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
