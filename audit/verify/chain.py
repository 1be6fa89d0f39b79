"""The chain of hashes, which locates an event that was changed, removed or moved."""

import msgspec

from ...engine.events import Entry
from ...store.interface import StoreError
from ...store.log_format import chain, first_link, from_row
from ...store.rows import EventRow
from .evidence import Evidence, Fault, Verification


def read_chain(evidence: Evidence, verdict: Verification) -> list[Entry]:
    """The events that are intact. Each is checked against the stored hash of the one before."""
    entries: list[Entry] = []
    previous = first_link(evidence.identity.id)
    for row in evidence.rows:
        expected = verdict.events + 1
        try:
            msgspec.convert(tuple(row), EventRow, builtin_types=[bytes])
        except msgspec.ValidationError as error:
            verdict.faults.append(Fault("log", f"its row is damaged: {error}", expected))
            verdict.events, previous = expected, None
            continue

        if row.seq != expected:
            verdict.faults.append(Fault("log", _gap(expected, row.seq), expected))
        elif previous is not None:
            match _read(row, previous):
                case Entry() as entry:
                    entries.append(entry)
                case text:
                    verdict.faults.append(Fault("log", text, row.seq, row.step))
        verdict.events, previous = row.seq, row.hash

    if not evidence.rows:
        verdict.faults.append(Fault("log", "the run has no events"))
    elif previous is not None:
        verdict.last_hash = previous.hex()
    return entries


def _gap(expected: int, found: int) -> str:
    if found < expected:
        return f"event {found} stands in its place"
    if found == expected + 1:
        return "it is missing"
    return f"it is missing, and so are the events up to {found - 1}"


def _read(row: EventRow, previous: bytes) -> Entry | str:
    if chain(previous, row.seq, row.step, row.type, row.at, row.body) != row.hash:
        return "it does not match its hash, so it has been changed or moved"
    try:
        return from_row(row)
    except (StoreError, RecursionError):
        return "it is not an event that this version of stepfold knows"
