"""What the driver tells `decide`: how the last action turned out, or what came from outside."""

from msgspec import Struct

from .data import Batch, Digest, Millis
from .events import NO_NOTES, Arrival, Awaited, Callback, CallResult, Notes
from .journal import Question
from .reasons import HoldReason, ItemsFailed
from .workflow import Workflow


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
    awaits: Awaited = "time"
    details: Digest | None = None


class Ask(Struct, frozen=True):
    questions: tuple[Question, ...]


class ReadLink(Struct, frozen=True):
    """The node is about to read the run's resume URL."""


class Recover(Struct, frozen=True):
    owner: str
    lost_owner: str | None


class Admit(Struct, frozen=True):
    place: int


class Erase(Struct, frozen=True):
    by: str


# The outcomes that may come through the run's inbox


class Wake(Struct, frozen=True, tag="Wake"):
    """The operator ends a Wait."""

    step: int
    """So that a late message cannot end the next Wait."""
    items: Batch | None = None


class Deliver(Struct, frozen=True, tag="Deliver"):
    callback: Callback


class ChildEnded(Struct, frozen=True, tag="ChildEnded"):
    child: str
    result: CallResult
    reply: Digest


class Hold(Struct, frozen=True, tag="Hold"):
    reason: HoldReason


class Release(Struct, frozen=True, tag="Release"):
    by: str
    arrival: Arrival | None = None


class Move(Struct, frozen=True, tag="Move"):
    workflow: Workflow
    hash: str
    by: str


class Condemn(Struct, frozen=True, tag="Condemn"):
    """The process in which the run was tried alone has died too."""

    exit_code: int


class Cancel(Struct, frozen=True, tag="Cancel"):
    by: str


PROCEED = Proceed()

Message = Wake | Deliver | ChildEnded | Hold | Release | Move | Condemn | Cancel

Outcome = Proceed | Returned | Threw | Suspend | Ask | ReadLink | Recover | Admit | Erase | Message
