"""What a run failed of, and which failures have the same cause."""

import re
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec import Struct

from ..engine.events import RunFinished
from ..runs.payloads import Payloads
from ..store.interface import MissingPayload, Store
from ..store.log_format import from_row
from ..store.rows import RunRow
from .reasons import why_finished

COMPARED_CHARACTERS = 300
"""What an error says beyond these is mostly the data that it quotes."""

# In ASCII, or a sentence in a script that has no spaces would be one word.
_WORD = re.compile(r"-?\w+(?:[-.,:@+]+\w+)*", re.ASCII)
# Such as 17, ORD-17, a UUID, a date, ann@example.com or cus_NffrFeUfNV.
_VARIES = re.compile(r"[0-9@]|^[a-z]+_(?=[a-z]*[A-Z])[A-Za-z]{10}")


class Failure(Struct, frozen=True):
    message: str
    description: str = ""


def failure_of(store: Store, row: RunRow) -> Failure | None:
    """None if the run has not failed or been canceled, or has lost its data. It folds no log."""
    payloads, summary = Payloads(store, row.identity), row.summary
    if summary.status not in ("error", "canceled") or payloads.is_erased:
        return None
    if summary.error:
        with suppress(MissingPayload):  # it has been pruned or erased meanwhile
            error = payloads.read_json(summary.error)
            return Failure(*(str(error.get(part) or "") for part in ("message", "description")))
        return None
    for last in store.events(row.identity.id, summary.seq - 1):
        if isinstance(event := from_row(last).event, RunFinished):
            return Failure(f"The run stopped: {why_finished(event.reason)}")
    return None


def cause_of(row: RunRow, failure: Failure | None) -> str:
    """A name that failures share if they are at one node of one workflow, and their messages
    differ only in ids and numbers."""
    pattern = failure and _without_ids(failure.message)
    parts = row.identity.workflow, row.summary.node, pattern
    return sha256(msgspec.json.encode(parts)).hexdigest()[:16]


def _without_ids(message: str) -> str:
    start = message[: 10 * COMPARED_CHARACTERS]
    pattern = _WORD.sub(lambda word: "#" if _VARIES.search(word[0]) else word[0], start)
    return " ".join(pattern.split())[:COMPARED_CHARACTERS]
