"""What the driver tells `decide`: how the last action turned out, or what came from outside."""

from msgspec import Struct

from .data import Batch, Digest, Millis
from .events import NO_NOTES, Arrival, Awaited, Callback, CallResult, Notes, StepRequested
from .journal import Question
from .reasons import HoldReason, ItemsFailed
from .step import StepKey
from .workflow import NodeName, Workflow


class Proceed(Struct, frozen=True):
    """Nothing has happened but the passing of time."""


class Returned(Struct, frozen=True, gc=False):
    step: StepKey
    outputs: tuple[Batch, ...] | None
    notes: Notes = NO_NOTES
    failed: ItemsFailed | None = None
    error: Digest | None = None
    """The first failed item's error."""


class Threw(Struct, frozen=True):
    step: StepKey
    error: Digest
    passed_on: tuple[Batch, ...] = ()
    """The node's outputs, should the run go on in spite of the error."""
    notes: Notes = NO_NOTES
    is_final: bool = False
    """Another try would be of no use."""
    causes: tuple[int, ...] = ()


class Suspend(Struct, frozen=True):
    step: StepKey
    until: Millis | None
    awaits: Awaited = "time"
    details: Digest | None = None


class Ask(Struct, frozen=True):
    node: NodeName
    questions: tuple[Question, ...]


class Request(Struct, frozen=True, gc=False):
    """A body asks for a step. The rules fill in `step` and `repeat`."""

    asked: StepRequested


class ReadLink(Struct, frozen=True):
    """The node is about to read the run's resume URL."""

    node: NodeName


class Recover(Struct, frozen=True):
    owner: str
    lost_owner: str | None


class Review(Struct, frozen=True):
    """What the rules of admission need to know of the world outside the run."""

    paused_by: str | None = None
    free_places: tuple[int, ...] = ()
    """Of those that the workflow's limit on concurrent runs allows."""
    queued_ahead: int = 0
    has_caller_in_place: bool = False
    """A run that waits for this one has a place."""
    is_alone: bool = False
    """The process serves only this run and its children."""
    supplies: frozenset[str] = frozenset()
    """What the process has, of the things for which a run can be held as `Unavailable`."""
    has_tried: bool = False
    """It was this process's code that did not fit the run."""


class Erase(Struct, frozen=True):
    by: str


# The outcomes that may come through the run's inbox


class Wake(Struct, frozen=True, tag="Wake"):
    """The operator ends a Wait."""

    step: int
    """So that a late message cannot end the next Wait."""
    items: Batch | None = None
    by: str | None = None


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
    force: bool = False
    """The run ends at once, even if its body would clean up."""


PROCEED = Proceed()

Message = Wake | Deliver | ChildEnded | Hold | Release | Move | Condemn | Cancel

Happening = (
    Returned | Threw | Suspend | Ask | Request | ReadLink | Recover | Review | Erase | Message
)

Outcome = Proceed | Happening
