"""A step's journal: all that its node has asked of the world, and what came of it.

A node is entered again from its start after a crash, a long wait or a failed try. It then asks for
the same things again, and the journal answers. A node can ask for a call (which includes a
sub-workflow), for a wait, or for other nodes to run. Its replies to the run's caller are counted,
so that none is given twice.

A call is the only one of these whose outcome can be unknown. It is *in doubt* from the moment at
which it is logged until a reply settles it. While it is in doubt it is only ever sent again with
the same key and the same bytes, since nothing else lets the other side know it for a repeat.

What to repeat follows from a call's nature and outcome alone. Which request is the same as an
earlier one, and which look-ups have gone stale, is for the node type to say.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from .data import Batch, Digest, Millis, Task
from .events import Awaited, CallFinished, CallId, CallStarted, Nature, RunResumed
from .workflow import NodeName, Workflow

KEY_LIFETIME_MS = 24 * 60 * 60 * 1000
"""Stripe, whose rules most services follow, may forget an idempotency key after a day."""

CallOutcome = Literal["succeeded", "failed", "in doubt"]


class Call(Struct):
    """The latest sending in one place: an item, and an ordinal within that item."""

    started: CallStarted
    attempt: int
    """The try that built its request. This and the next three last for as long as its key does."""
    seq: int
    built_after: Millis
    """When the node had last been entered."""
    first_sent_at: Millis
    replaced_seq: int = 0
    """When it took the place of an earlier answer, if it did."""
    receipt: Digest | None = None
    finished: CallFinished | None = None
    repeat: Literal["retry", "stale"] | None = None
    """Why its answer no longer counts. It is made again when the node asks for it."""

    has_arrived: bool | None = None
    """What the operator or the other side has said of it, while it was in doubt."""
    given_reply: Digest | None = None
    """What the operator says that its reply was."""
    on_change: Literal["hold", "keep", "drop"] = "hold"
    """If the node asks for something else in its place: the run is held, or this call answers all
    the same, or the other request is sent. An operator chooses one of the last two. Format 1
    knew its calls by their places alone, so they are kept."""

    @property
    def id(self) -> CallId:
        return self.started.item, self.started.ordinal

    @property
    def nature(self) -> Nature:
        return self.started.nature or ("reads" if self.started.only_reads else "acts")

    @property
    def is_of_format_1(self) -> bool:
        """That format did not say whether a failure left doubt, and stored requests masked."""
        return self.started.nature is None

    @property
    def outcome(self) -> CallOutcome:
        finished = self.finished
        if finished is None or finished.is_in_doubt:
            return "in doubt"
        if finished.result == "no reply" and self.is_of_format_1:
            return "in doubt"
        return "succeeded" if finished.result == "succeeded" else "failed"

    @property
    def is_answered(self) -> bool:
        """The log has what the node is to be told."""
        return self.finished is not None and not self.repeat

    @property
    def is_to_be_resent(self) -> bool:
        """A sub-workflow never is: it is stored with its call, so it has surely started."""
        return self.outcome == "in doubt" and not self.is_answered and self.started.child is None

    @property
    def may_have_acted(self) -> bool:
        """The other side may have done what it asked, and nothing has made that void."""
        if self.nature == "reads" or self.has_arrived is False:
            return False
        return self.outcome == "in doubt" or (self.outcome == "succeeded" and not self.repeat)


class Wait(Struct, frozen=True):
    awaits: Awaited
    resumed: RunResumed


class Question(Struct, frozen=True):
    """Run that node on these items, for the asking node's item."""

    node: NodeName
    item: int
    items: Batch


class Answer(Struct, frozen=True):
    question: Question
    task: Task | None


class Journal(Struct):
    calls: dict[CallId, Call] = {}
    waits: list[Wait] = []
    answers: list[Answer] = []
    replies: dict[int, int] = {}
    """How many the node has given for each item."""
    awaited_child: CallId | None = None
    """Its last call of a sub-workflow, until that has finished."""
    interrupted_seq: int = 0
    """When the node last had to begin again after a gap: a crash, a failed try or a hold."""
    interrupted_at: Millis = 0
    origins: list[str] = []
    """The runs in which the step was under way before this one, which is a retry or a fork."""
    began_in_format_1: bool = False
    """Its node made a call under that release, and may have sent out the run's resume URL."""

    @property
    def in_doubt(self) -> list[Call]:
        """The calls that would be sent again, and of which nobody has said whether they arrived."""
        calls = self.calls.values()
        return [call for call in calls if call.is_to_be_resent and call.has_arrived is None]


def needs_operator(workflow: Workflow, call: Call, now: Millis) -> bool:
    """Whether sending a call in doubt again could do more harm than holding the run."""
    if call.has_arrived is not None:
        return False
    match call.nature:
        case "reads":
            return False
        case "acts in bulk":
            return True
        case "keyed" if now - call.first_sent_at > KEY_LIFETIME_MS:
            return True
        case _:
            return workflow.holds_calls_in_doubt


def calls_to_repeat(journal: Journal, rejected: Iterable[int] = ()) -> tuple[CallId, ...]:
    """The calls that failed, and for each rejected item that has none, the call that answered."""
    calls = journal.calls.values()
    # A node that tries again by itself does so under the same key, in the next place.
    made_good = {call.started.key for call in calls if call.outcome == "succeeded"}
    failed = {call.id for call in calls if call.finished and call.finished.result != "succeeded"}
    suspects = set(rejected) - {item for item, _ in failed}
    last_ordinals = {item: ordinal for item, ordinal in sorted(journal.calls) if item in suspects}
    unmended = {each for each in failed if journal.calls[each].started.key not in made_good}
    return tuple(sorted(unmended.union(last_ordinals.items())))
