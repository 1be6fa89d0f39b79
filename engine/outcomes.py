"""What the driver tells `decide`: how the last action turned out, or what came from outside."""

from msgspec import Struct

from .data import Batch, Digest, Millis
from .events import NO_NOTES, Notes, Waker
from .reasons import ItemsFailed


class Proceed(Struct, frozen=True):
    """Nothing has happened but the passing of time."""


class Returned(Struct, frozen=True):
    outputs: tuple[Batch, ...] | None
    notes: Notes = NO_NOTES
    failed: ItemsFailed | None = None
    error: Digest | None = None
    """The first failed item's error."""


class Threw(Struct, frozen=True):
    error: Digest
    passed_on: tuple[Batch, ...] = ()
    """The node's outputs, should the run go on in spite of the error."""
    console: Digest | None = None


class Suspend(Struct, frozen=True):
    until: Millis | None


class Wake(Struct, frozen=True, tag="Wake"):
    by: Waker
    step: int
    """The step that is to be woken, so that a late message cannot end the next Wait."""
    items: Batch | None = None


class Cancel(Struct, frozen=True, tag="Cancel"):
    by: str


PROCEED = Proceed()

Message = Wake | Cancel
"""The outcomes that reach a run through its inbox."""

Outcome = Proceed | Returned | Threw | Suspend | Message
