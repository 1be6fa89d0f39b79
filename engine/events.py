"""What the log records. Each event is a fact; `docs/events.md` describes the stored form."""

from typing import Literal

from msgspec import Struct

from . import reasons
from .data import Batch, Digest, Input, Millis, Source
from .workflow import NodeName, Retry

RULES_VERSION = 1

Status = Literal["new", "running", "waiting", "success", "error", "canceled"]
UNFINISHED: tuple[Status, ...] = ("new", "running", "waiting")

Handling = Literal["run", "pinned", "disabled", "no input", "reused"]
Awaited = Literal["time", "callback", "child", "rate"]
Waker = Literal["timer", "operator", "callback", "child"]
CallResult = Literal["succeeded", "failed", "no reply"]
CallId = tuple[int, int]
"""A call's item, and its ordinal within that item."""

RequestKind = Literal["function", "child", "sleep", "signal"]

Nature = Literal["reads", "repeatable", "keyed", "acts", "acts in bulk"]
"""What a second sending of a call would do: nothing, since it only reads; nothing more than the
first; nothing if the other side honours its key; one item's worth again; many items' worth."""


class Notes(Struct, frozen=True, omit_defaults=True):
    """What an attempt leaves behind, besides items."""

    memory: Digest | None = None
    """The node's context, if it changed."""
    has_items_left: bool = False
    """The node is a loop that has not handed out everything."""
    labels: Digest | None = None
    """The run's Execution Data, if it changed."""
    console: Digest | None = None
    has_written: bool = False
    """The node has changed what all workflows share, such as a data table."""
    seen: Digest | None = None
    """What the node has read of the state that runs share, by name, for rehearsals."""
    used: tuple[NodeName, ...] | None = None
    """The sub-nodes that have worked within the step. None if it has none, and in format 1."""


NO_NOTES = Notes()


class Stranded(Struct, frozen=True):
    """Items that were still parked at a join when the run ended."""

    node: NodeName
    items: int
    missing: tuple[int, ...]


class Parent(Struct, frozen=True):
    """The run that started this one: as a sub-workflow, or by failing."""

    run: str
    step: int
    depth: int
    is_waiting: bool


class Tick(Struct, frozen=True, omit_defaults=True):
    """The firing of a schedule that started the run."""

    due: Millis
    missed: int = 0
    """Earlier ticks that passed while nothing was running, and that have no run of their own."""


class Reusable(Struct, frozen=True):
    """An earlier run's task, which stands for the node's own if the node is fed the same."""

    inputs: tuple[Batch, ...]
    outputs: tuple[Batch, ...]
    notes: Notes


class Reuse(Struct, frozen=True):
    run: str
    tasks: dict[NodeName, tuple[Reusable, ...]]


class Callback(Struct, frozen=True):
    """A request to the run's resume URL."""

    id: str
    link: int
    """Which of the run's resume URLs it came to."""
    fingerprint: Digest
    """The same for a repeat of the request."""
    nodes: tuple[NodeName, ...]
    """The nodes that would take it."""
    items: Batch
    step: int | None = None
    """Set if it answers what the wait at that step has shown, and so is for no other."""
    is_keyed: bool = False
    """Its sender has named it, so a repeat is surely no second callback with the same words."""
    listeners: tuple[NodeName, ...] = ()
    """Every node that listens at its address, since it may have been meant for any of them.
    Empty if its sender has seen which wait it answers, or it came to no address."""
    signal: str | None = None
    """The name by which a body's wait takes it."""
    sender: str | None = None
    """Who has sent the signal: an operator, or the name of a token."""
    is_from_page: bool = False
    """It came to the address of one page of a form, to which its sender had been led."""


class Arrival(Struct, frozen=True, omit_defaults=True):
    """The operator's word that the calls for which the run is held did arrive."""

    items: tuple[int, ...] = ()
    """Only the calls of these items did, if any are named."""
    reply: Digest | None = None
    """What the other side would have answered, as JSON."""


class BaseEvent(Struct, frozen=True, omit_defaults=True, tag_field="type", gc=False):
    pass


class StepEvent(BaseEvent, frozen=True, kw_only=True):
    """An event of one step. Each has the field `node`, which for most steps tells them apart."""

    step: int = 0
    """The step's number if a body has requested it, since a node can have many such steps open."""


class RunStarted(BaseEvent, frozen=True, tag="RunStarted"):
    workflow: str
    """The hash of the workflow that the run keeps."""
    rules: int
    mode: str
    node: NodeName
    input: Batch
    timezone: str
    max_steps: int
    until: NodeName | None = None
    pinned: dict[NodeName, Batch] = {}
    key: Digest | None = None
    is_deployed: bool = False
    parent: Parent | None = None
    tick: Tick | None = None
    reuse: Reuse | None = None
    private_to: str | None = None
    """The fork or trial whose private copy of the shared state this run uses."""
    by: str | None = None
    """The name of the token, if the run was started through the API."""
    traceparent: str | None = None
    """The span of its caller, as W3C Trace Context writes it."""


class RunForked(BaseEvent, frozen=True, tag="RunForked"):
    """The events before it are a copy of the origin's."""

    origin: str
    by: str
    max_steps: int
    repeat: tuple[CallId, ...] = ()
    """Format 1's form of `repeats`, for the one step that could be open."""
    pinned: dict[NodeName, Batch] = {}
    parent: Parent | None = None
    private_to: str | None = None
    repeats: dict[NodeName, tuple[CallId, ...]] = {}
    """For each open step that is taken again, the calls that it is to make anew."""
    unheard: int | None = None
    """The body is not to hear the failures or the cancel among its answers from this one on."""
    is_retry: bool = False


class RunAdopted(BaseEvent, frozen=True, tag="RunAdopted"):
    """The events before it stand for what n8n had saved of an execution that was waiting."""

    execution: str
    by: str


class WorkflowChanged(BaseEvent, frozen=True, tag="WorkflowChanged"):
    workflow: str
    by: str


class NodeEnqueued(BaseEvent, frozen=True, tag="NodeEnqueued"):
    node: NodeName
    end: Literal["front", "back"]
    inputs: tuple[Input, ...]
    reason: reasons.EnqueueReason


class NodePopped(StepEvent, frozen=True, tag="NodePopped"):
    node: NodeName
    run_index: int
    reason: reasons.OthersWaiting | None = None


class NodeDeferred(BaseEvent, frozen=True, tag="NodeDeferred"):
    """The node waits its turn, though the workflow lets branches run in parallel."""

    node: NodeName
    reason: reasons.TurnReason


class NodeSkipped(StepEvent, frozen=True, tag="NodeSkipped"):
    node: NodeName
    reason: reasons.SkipReason
    notes: Notes = NO_NOTES


class AttemptStarted(StepEvent, frozen=True, tag="AttemptStarted"):
    node: NodeName
    attempt: int
    handling: Handling = "run"


class AttemptFailed(StepEvent, frozen=True, tag="AttemptFailed"):
    node: NodeName
    attempt: int
    tries: int
    error: Digest
    retry_at: Millis
    reason: reasons.RetryReason
    repeat: tuple[CallId, ...] = ()
    """The calls that the next attempt makes again. The others keep their results."""
    console: Digest | None = None


class CallStarted(StepEvent, frozen=True, tag="CallStarted"):
    node: NodeName
    item: int
    ordinal: int
    kind: str
    request: Digest
    key: str
    again: Literal["in doubt", "retry", "stale"] | None = None
    child: str | None = None
    """The run that a call of a sub-workflow starts."""
    nature: Nature | None = None
    only_reads: bool = False
    """All that format 1 recorded of its nature."""
    sub_node: NodeName | None = None
    """The one that makes it for the node, such as an agent's model."""
    used: tuple[NodeName, ...] | None = None
    """As in `Notes`, up to this call. A step may wait for long, or never record a task."""


class CallPrepared(StepEvent, frozen=True, tag="CallPrepared"):
    """The call is about to take effect. With the receipt, the other side can say whether it did."""

    node: NodeName
    item: int
    ordinal: int
    receipt: Digest


class CallFinished(StepEvent, frozen=True, tag="CallFinished"):
    node: NodeName
    item: int
    ordinal: int
    result: CallResult
    reply: Digest
    """The error, if no reply came."""
    is_in_doubt: bool = False
    """What came back does not tell whether the other side has acted."""


class CallChecked(StepEvent, frozen=True, tag="CallChecked"):
    """The other side has said what became of a call in doubt."""

    node: NodeName
    item: int
    ordinal: int
    has_arrived: bool


class CallsExpired(StepEvent, frozen=True, tag="CallsExpired"):
    """These look-ups are too old for the node to act on, so they are made again."""

    node: NodeName
    calls: tuple[CallId, ...]


class NodeAsked(StepEvent, frozen=True, tag="NodeAsked"):
    """The node steps aside, to go on when the nodes that it asked for have run."""

    node: NodeName
    asked: tuple[NodeName, ...]


class NodeContinued(StepEvent, frozen=True, tag="NodeContinued"):
    node: NodeName


class StepRequested(StepEvent, frozen=True, tag="StepRequested"):
    """A body asks for a step, which opens at once. See `body/state.py`."""

    node: NodeName
    by: NodeName
    kind: RequestKind
    input: Batch
    after: int = 0
    """How many answers the body had heard when it asked."""
    retry: Retry | None = None
    until: Millis | None = None
    signal: str | None = None
    repeats: int = 0
    """The earlier request that it is for, if that was left without an answer."""
    repeat: tuple[CallId, ...] = ()
    """The calls of that request which are to be made anew."""
    has_more: bool = False
    """Unless the body has more to do, it now waits for an answer."""


class StepAbandoned(StepEvent, frozen=True, tag="StepAbandoned"):
    """The body that requested the step no longer waits for it, so it ends without a task."""

    node: NodeName


class BodyYielded(StepEvent, frozen=True, tag="BodyYielded"):
    """The body has heard all its answers, and waits for more from the steps that are open."""

    node: NodeName


class PatchTaken(StepEvent, frozen=True, tag="PatchTaken"):
    """The body takes the new path of a change to its code."""

    node: NodeName
    patch: str
    after: int = 0


class ProgressReported(StepEvent, frozen=True, tag="ProgressReported"):
    node: NodeName
    labels: Digest
    """The run's Execution Data, with the report in it."""


class SignalDropped(StepEvent, frozen=True, tag="SignalDropped"):
    """The data that came for that request is not of the type that the body waits for."""

    node: NodeName
    request: int
    error: Digest


class CancelRequested(BaseEvent, frozen=True, tag="CancelRequested"):
    """The body is told, and may run further steps to clean up before the run ends."""

    by: str


class Replied(StepEvent, frozen=True, tag="Replied"):
    """The answer for whoever started or last woke the run, if they still wait for one."""

    node: NodeName
    reply: Digest
    item: int = 0
    is_partial: bool = False
    """It is one part of a stream, such as a turn of an agent, and no other caller gets it."""


class TaskRecorded(StepEvent, frozen=True, tag="TaskRecorded"):
    node: NodeName
    run_index: int
    sources: tuple[Source | None, ...]
    outputs: tuple[Batch, ...]
    took_ms: int
    notes: Notes = NO_NOTES
    error: Digest | None = None
    reason: reasons.NoTriesLeft | None = None

    @property
    def stops_run(self) -> bool:
        return self.reason is not None and self.reason.stops_run


class ResultDeferred(StepEvent, frozen=True, tag="ResultDeferred"):
    """The node has finished ahead of its turn. `result` is logged again when that comes."""

    node: NodeName
    result: TaskRecorded | NodeSkipped
    reason: reasons.ResultReason


class InputDeferred(BaseEvent, frozen=True, tag="InputDeferred"):
    """These items have come to a join ahead of their turn."""

    node: NodeName
    input: int
    fed: Input
    reason: reasons.JoinMayBeFed


class InputDelivered(BaseEvent, frozen=True, tag="InputDelivered"):
    """No earlier branch can feed the join any more, so it takes the first deferred input."""

    node: NodeName
    input: int


class InputParked(BaseEvent, frozen=True, tag="InputParked"):
    node: NodeName
    slot: int
    input: int
    inputs: int
    """How many inputs the slot has."""
    fed: Input
    reason: reasons.InputsMissing


class BranchEnded(BaseEvent, frozen=True, tag="BranchEnded"):
    node: NodeName
    output: int
    target: NodeName
    input: int
    reason: reasons.OutputEmpty


class WaitingReleased(BaseEvent, frozen=True, tag="WaitingReleased"):
    node: NodeName
    slot: int
    reason: reasons.NothingElseToRun


class ReleaseDeferred(BaseEvent, frozen=True, tag="ReleaseDeferred"):
    node: NodeName
    slot: int
    reason: reasons.DeferReason


class SlotDropped(BaseEvent, frozen=True, tag="SlotDropped"):
    node: NodeName
    slot: int
    reason: reasons.AllInputsEmpty


class RunSuspended(StepEvent, frozen=True, tag="RunSuspended"):
    """The node's step waits, and so does the run if no other step can go on."""

    node: NodeName
    until: Millis | None
    awaits: Awaited = "time"
    details: Digest | None = None
    """What a callback must look like, and how it is answered."""


class RunResumed(StepEvent, frozen=True, tag="RunResumed"):
    node: NodeName
    by: Waker
    items: Batch | None = None
    callback: str | None = None
    operator: str | None = None
    """Who it was, if an operator has ended the wait."""


class CallbackAccepted(BaseEvent, frozen=True, tag="CallbackAccepted"):
    callback: Callback
    is_early: bool = False


class CallbackRefused(BaseEvent, frozen=True, tag="CallbackRefused"):
    callback: str
    reason: reasons.RefuseReason


class LinkRenewed(StepEvent, frozen=True, tag="LinkRenewed"):
    """The run has a new resume URL. The old ones are retired, with what was kept for them."""

    node: NodeName
    link: int
    dropped: int = 0
    keeps: tuple[int, ...] = ()
    """The links that are not retired, since other branches may still wait on them."""


class RunHeld(BaseEvent, frozen=True, tag="RunHeld"):
    reason: reasons.HoldReason


class RunReleased(BaseEvent, frozen=True, tag="RunReleased"):
    by: str
    arrival: Arrival | None = None


class RunAdmitted(BaseEvent, frozen=True, tag="RunAdmitted"):
    """It has one of the places that its workflow's limit on concurrent runs allows."""

    place: int


class RunRecovered(BaseEvent, frozen=True, tag="RunRecovered"):
    owner: str
    lost_owner: str | None = None
    """The owner that died or froze. None if it stopped in good order."""


class RunFinished(BaseEvent, frozen=True, tag="RunFinished"):
    status: Literal["success", "error", "canceled"]
    reason: reasons.FinishReason
    error: Digest | None = None
    stranded: tuple[Stranded, ...] = ()
    unfinished_loops: tuple[NodeName, ...] = ()
    undelivered: int = 0
    """Callbacks that were kept, and that no Wait took."""


class RunErased(BaseEvent, frozen=True, tag="RunErased"):
    """The run's data is gone, and its decisions stay. Nothing else can follow its end."""

    by: str


Event = (
    RunStarted
    | RunForked
    | RunAdopted
    | WorkflowChanged
    | NodeEnqueued
    | NodePopped
    | NodeDeferred
    | NodeSkipped
    | AttemptStarted
    | AttemptFailed
    | CallStarted
    | CallPrepared
    | CallFinished
    | CallChecked
    | CallsExpired
    | NodeAsked
    | NodeContinued
    | StepRequested
    | StepAbandoned
    | BodyYielded
    | PatchTaken
    | ProgressReported
    | SignalDropped
    | CancelRequested
    | Replied
    | TaskRecorded
    | ResultDeferred
    | InputDeferred
    | InputDelivered
    | InputParked
    | BranchEnded
    | WaitingReleased
    | ReleaseDeferred
    | SlotDropped
    | RunSuspended
    | RunResumed
    | CallbackAccepted
    | CallbackRefused
    | LinkRenewed
    | RunHeld
    | RunReleased
    | RunAdmitted
    | RunRecovered
    | RunFinished
    | RunErased
)


class Entry(Struct, frozen=True, gc=False):
    """An event at its place in a run's log."""

    seq: int
    step: int
    at: Millis
    event: Event


def own_entries(entries: list[Entry]) -> list[Entry]:
    """Without those that a fork has copied, which were its origin's doing."""
    forks = (at for at, entry in enumerate(entries) if type(entry.event) is RunForked)
    return entries[max(forks, default=0) :]
