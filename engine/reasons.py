"""Why a decision went the way it did: a closed set of codes, each with its facts."""

from msgspec import Struct

from .data import Digest
from .workflow import NodeName


class Reason(Struct, frozen=True, omit_defaults=True, tag_field="code", gc=False):
    pass


# Why a node was put on the stack


class StartsRun(Reason, frozen=True, tag="StartsRun"):
    pass


class DepthFirst(Reason, frozen=True, tag="DepthFirst"):
    """v1 follows a branch to its end, and takes siblings top to bottom, then left to right."""

    position: tuple[float, float] | None = None
    sibling: NodeName | None = None
    """The sibling that it went in front of."""
    sibling_position: tuple[float, float] | None = None


class BreadthFirst(Reason, frozen=True, tag="BreadthFirst"):
    """v0 takes nodes in the order in which they were fed."""


class JoinComplete(Reason, frozen=True, tag="JoinComplete"):
    slot: int
    last_input: int


class Released(Reason, frozen=True, tag="Released"):
    pass


class AncestorChased(Reason, frozen=True, tag="AncestorChased"):
    """v0 starts the nodes that a join's missing input depends on."""

    join: NodeName
    input: int


class InputsNotReady(Reason, frozen=True, tag="InputsNotReady"):
    """v0 puts back a join that was started with fewer inputs than it has."""

    given: int
    connected: int


class AskedFor(Reason, frozen=True, tag="AskedFor"):
    """Another node, such as an agent, asked for it while working on one of its own items."""

    by: NodeName
    item: int


class AwaitsAnswers(Reason, frozen=True, tag="AwaitsAnswers"):
    """A node goes behind the nodes that it asked for."""

    count: int


class FromN8n(Reason, frozen=True, tag="FromN8n"):
    """n8n had run it, or had it on its stack, when the execution was imported."""


# Why items were parked, or a branch ended


class InputsMissing(Reason, frozen=True, tag="InputsMissing"):
    missing: tuple[int, ...]


class OutputEmpty(Reason, frozen=True, tag="OutputEmpty"):
    pass


# What the sweep made of a waiting slot


class NothingElseToRun(Reason, frozen=True, tag="NothingElseToRun"):
    missing: tuple[int, ...]
    required: int | tuple[int, ...] | None = None
    is_early: bool = False
    """Other branches are still under way, but none of them can feed the join."""


class AncestorWaiting(Reason, frozen=True, tag="AncestorWaiting"):
    ancestor: NodeName


class RequiredInputsMissing(Reason, frozen=True, tag="RequiredInputsMissing"):
    missing: tuple[int, ...]
    required: int | tuple[int, ...]


class AllInputsEmpty(Reason, frozen=True, tag="AllInputsEmpty"):
    pass


# Why a node starts beside others, or waits its turn. `cause` is the node on an earlier branch,
# open or on the stack, that leads to the node in question.


class OthersWaiting(Reason, frozen=True, tag="OthersWaiting"):
    nodes: tuple[NodeName, ...]


class NoRoom(Reason, frozen=True, tag="NoRoom"):
    limit: int


class EarlierRun(Reason, frozen=True, tag="EarlierRun"):
    """That node, which is this one or a tool of it, has an earlier run that is open or may come."""

    node: NodeName
    cause: NodeName


class ReadsNode(Reason, frozen=True, tag="ReadsNode"):
    node: NodeName
    cause: NodeName


class ReadByNode(Reason, frozen=True, tag="ReadByNode"):
    node: NodeName
    cause: NodeName


class SharesState(Reason, frozen=True, tag="SharesState"):
    what: str
    node: NodeName
    cause: NodeName


class JoinMayBeFed(Reason, frozen=True, tag="JoinMayBeFed"):
    """`node` is the join itself, or another that n8n might release first."""

    node: NodeName
    cause: NodeName


class AfterFailure(Reason, frozen=True, tag="AfterFailure"):
    node: NodeName


# Why a node's result is not recorded at once. A pop that has a result of its own waits likewise


class AwaitsTurn(Reason, frozen=True, tag="AwaitsTurn"):
    cause: NodeName


class AwaitsAttempt(Reason, frozen=True, tag="AwaitsAttempt"):
    """Ending the run now would leave that node's calls in doubt."""

    node: NodeName


# Why a popped node recorded no task


class NoInput(Reason, frozen=True, tag="NoInput"):
    pass


class OutsideUntil(Reason, frozen=True, tag="OutsideUntil"):
    until: NodeName


class ReturnedNull(Reason, frozen=True, tag="ReturnedNull"):
    pass


# Why a node is tried again, or not


class NodeThrew(Reason, frozen=True, tag="NodeThrew"):
    pass


class ItemsFailed(Reason, frozen=True, tag="ItemsFailed"):
    count: int
    rejected: tuple[int, ...] = ()
    """The input items whose own data, and no exception, said `error`."""


class NoTriesLeft(Reason, frozen=True, tag="NoTriesLeft"):
    """`tries` is 1 for a node without Retry On Fail."""

    tries: int
    stops_run: bool
    is_final: bool = False
    """It had tries left, but the error is of a kind that is never retried."""
    causes: tuple[int, ...] = ()
    """For a body: the requests whose failures it has ended with."""


# Why a callback was refused


class LinkRetired(Reason, frozen=True, tag="LinkRetired"):
    pass


class AlreadyAccepted(Reason, frozen=True, tag="AlreadyAccepted"):
    pass


class WaitLapsed(Reason, frozen=True, tag="WaitLapsed"):
    """That node's wait at the same address ended unanswered, and this may be its late answer."""

    node: NodeName


class NoWaitAhead(Reason, frozen=True, tag="NoWaitAhead"):
    pass


class TooManyKept(Reason, frozen=True, tag="TooManyKept"):
    limit: int


# Why a run is held


class WorkflowPaused(Reason, frozen=True, tag="WorkflowPaused"):
    by: str


class Queued(Reason, frozen=True, tag="Queued"):
    limit: int


class CallsInDoubt(Reason, frozen=True, tag="CallsInDoubt"):
    count: int
    node: NodeName | None = None
    step: int = 0
    """Set if a body has requested the step."""


class RequestChanged(Reason, frozen=True, tag="RequestChanged"):
    """The node was entered again, and asks for something else in the place of that call."""

    item: int
    ordinal: int
    recorded: Digest
    asked: Digest
    node: NodeName | None = None


class Suspected(Reason, frozen=True, tag="Suspected"):
    """Its process died so many times in a row, and the run came no further."""

    crashes: int


class Unavailable(Reason, frozen=True, tag="Unavailable"):
    """This process lacks code that the node needs."""

    node: NodeName
    missing: str
    is_suspect: bool = False
    """The run may be killing its process, and this is the one in which it was to be tried."""


class CodeChanged(Reason, frozen=True, tag="CodeChanged"):
    """The application's code does not fit what the log has. Each process that has it tries once.

    Without `expected`, a stored value is not of the type that the step `found` takes or gives.
    """

    node: NodeName
    missing: str
    """The function, named as for `Unavailable`."""
    details: Digest
    """In words, which may quote the run's data."""
    expected: NodeName | None = None
    found: NodeName | None = None
    step: int = 0
    """The one at which the log has the expected request."""


class Restored(Reason, frozen=True, tag="Restored"):
    pass


class Imported(Reason, frozen=True, tag="Imported"):
    pass


# Why a run ended


class NothingLeft(Reason, frozen=True, tag="NothingLeft"):
    pass


class NodeFailed(Reason, frozen=True, tag="NodeFailed"):
    node: NodeName


class LastNodeFailed(Reason, frozen=True, tag="LastNodeFailed"):
    """n8n forgets an error that it goes on from only when it takes the next node."""

    node: NodeName


class KilledItsProcess(Reason, frozen=True, tag="KilledItsProcess"):
    exit_code: int


class EndlessLoop(Reason, frozen=True, tag="EndlessLoop"):
    node: NodeName


class TooManySteps(Reason, frozen=True, tag="TooManySteps"):
    limit: int


class TimedOut(Reason, frozen=True, tag="TimedOut"):
    limit_ms: int


class Canceled(Reason, frozen=True, tag="Canceled"):
    by: str


EnqueueReason = (
    StartsRun
    | DepthFirst
    | BreadthFirst
    | JoinComplete
    | Released
    | AncestorChased
    | InputsNotReady
    | AskedFor
    | AwaitsAnswers
    | FromN8n
)
ResultReason = AwaitsTurn | AwaitsAttempt
TurnReason = (
    NoRoom
    | EarlierRun
    | ReadsNode
    | ReadByNode
    | SharesState
    | JoinMayBeFed
    | AfterFailure
    | ResultReason
)
SkipReason = NoInput | OutsideUntil | ReturnedNull | InputsNotReady
DeferReason = AncestorWaiting | RequiredInputsMissing
RetryReason = NodeThrew | ItemsFailed
RefuseReason = LinkRetired | AlreadyAccepted | WaitLapsed | NoWaitAhead | TooManyKept
HoldReason = (
    WorkflowPaused
    | Queued
    | CallsInDoubt
    | RequestChanged
    | Suspected
    | Unavailable
    | CodeChanged
    | Restored
    | Imported
)
FinishReason = (
    NothingLeft
    | NodeFailed
    | LastNodeFailed
    | KilledItsProcess
    | EndlessLoop
    | TooManySteps
    | TimedOut
    | Canceled
)
