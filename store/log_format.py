"""The stored form of events and workflows, and the hashes that name and chain them."""

import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import get_args

import msgspec

from ..engine.data import Digest, Millis
from ..engine.events import Entry, Event, RunErased
from ..engine.workflow import Workflow
from .interface import StoreError
from .rows import EventRow

DIGEST_LENGTH = 22
"""Characters of URL-safe base64: 132 bits."""
DIGEST_PATTERN = rb"[\w-]{%d}" % DIGEST_LENGTH

_encoder = msgspec.json.Encoder()
encode_event = _encode = _encoder.encode
_DECODERS = {kind.__name__: msgspec.json.Decoder(kind).decode for kind in get_args(Event)}

_TYPE = re.compile(r'\n\{"type":"\w+",')
"""An event's type has a column of its own. It comes first, and every event has a field after it."""


def first_link(run: str) -> bytes:
    """What the first event's hash is chained to, so that a log cannot pass for another run's."""
    return sha256(run.encode()).digest()


def chain(previous: bytes, seq: int, step: int, kind: str, at: int, body: str) -> bytes:
    return sha256(previous + f"{seq} {step} {kind} {at} {body}".encode()).digest()


def to_rows(run: str, entries: Sequence[Entry], link: bytes) -> list[EventRow]:
    """`link` is the hash of the event before the first."""
    lines = _encoder.encode_lines([entry.event for entry in entries]).decode()
    rows: list[EventRow] = []
    for entry, body in zip(entries, _TYPE.sub("\n{", f"\n{lines}").split("\n")[1:], strict=False):
        seq, step, kind, at = entry.seq, entry.step, type(entry.event).__name__, entry.at
        link = chain(link, seq, step, kind, at, body)
        rows.append(EventRow._make((run, seq, step, kind, at, body, link)))
    return rows


def erasure_after(last: EventRow, by: str, at: Millis) -> EventRow:
    """The event that says that a finished run's data is erased."""
    [row] = to_rows(last.run, [Entry(last.seq + 1, last.step, at, RunErased(by))], last.hash)
    return row


def from_row(row: EventRow) -> Entry:
    try:
        return Entry(row.seq, row.step, row.at, _DECODERS[row.type](row.body))
    except (KeyError, msgspec.DecodeError) as error:
        raise StoreError(f"event {row.seq} of run {row.run} is damaged: {error}") from None


def digest_of(salt: bytes, data: bytes) -> Digest:
    """Salted, so that once a payload and its salt are erased, its name confirms no guess."""
    return digest_of_pieces(salt, (data,))


def digest_of_pieces(salt: bytes, pieces: Iterable[bytes]) -> Digest:
    hasher = sha256(salt)
    for piece in pieces:
        hasher.update(piece)
    return urlsafe_b64encode(hasher.digest())[:DIGEST_LENGTH].decode()


def encode_workflow(workflow: Workflow) -> tuple[str, bytes]:
    """Its hash, and its stored form."""
    body = _encode(workflow)
    return digest_of(b"", body), body


def decode_workflow(body: bytes) -> Workflow:
    return msgspec.json.decode(body, type=Workflow)
