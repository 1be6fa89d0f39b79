"""What the log records. Each event is a fact; `docs/events.md` describes the stored form."""

from typing import Literal

from msgspec import Struct

from . import reasons
from .data import Batch, Digest, Input, Millis, Source
from .workflow import NodeName

RULES_VERSION = 1

Status = Literal["new", "running", "waiting", "success", "error", "canceled"]
Handling = Literal["run", "pinned", "disabled", "no input"]
Waker = Literal["timer", "operator", "callback"]
CallResult = Literal["succeeded", "failed", "no reply"]
CallId = tuple[int, int]
"""A call's item, and its ordinal within that item."""


class Notes(Struct, frozen=True, omit_defaults=True):
    """What an attempt leaves behind, besides items."""

    memory: Digest | None = None
    """The node's context, if it changed."""
    has_items_left: bool = False
    """The node is a loop that has not handed out everything."""
    labels: Digest | None = None
    """The run's Execution Data, if it changed."""
    console: Digest | None = None


NO_NOTES = Notes()


class Stranded(Struct, frozen=True):
    """Items that were still parked at a join when the run ended."""

    node: NodeName
    items: int
    missing: tuple[int, ...]


class BaseEvent(Struct, frozen=True, omit_defaults=True, tag_field="type"):
    pass


class RunStarted(BaseEvent, frozen=True, tag="RunStarted"):
    workflow: str
    """The hash of the workflow that the run keeps."""
    rules: int
    mode: str
    node: NodeName
    input: Batch
    timezone: str
    seed: str
    max_steps: int
    until: NodeName | None = None
    pinned: dict[NodeName, Batch] = {}
    key: Digest | None = None


class NodeEnqueued(BaseEvent, frozen=True, tag="NodeEnqueued"):
    node: NodeName
    end: Literal["front", "back"]
    inputs: tuple[Input, ...]
    reason: reasons.EnqueueReason


class NodePopped(BaseEvent, frozen=True, tag="NodePopped"):
    node: NodeName
    run_index: int


class NodeSkipped(BaseEvent, frozen=True, tag="NodeSkipped"):
    node: NodeName
    reason: reasons.SkipReason
    notes: Notes = NO_NOTES


class AttemptStarted(BaseEvent, frozen=True, tag="AttemptStarted"):
    node: NodeName
    attempt: int
    handling: Handling = "run"


class AttemptFailed(BaseEvent, frozen=True, tag="AttemptFailed"):
    node: NodeName
    attempt: int
    tries: int
    error: Digest
    retry_at: Millis
    reason: reasons.RetryReason
    repeat: tuple[CallId, ...] = ()
    """The calls that the next attempt makes again. The others keep their results."""
    console: Digest | None = None


class CallStarted(BaseEvent, frozen=True, tag="CallStarted"):
    node: NodeName
    item: int
    ordinal: int
    kind: str
    request: Digest
    key: str
    again: Literal["in doubt", "retry"] | None = None


class CallFinished(BaseEvent, frozen=True, tag="CallFinished"):
    node: NodeName
    item: int
    ordinal: int
    result: CallResult
    reply: Digest
    """The error, if no reply came."""


class TaskRecorded(BaseEvent, frozen=True, tag="TaskRecorded"):
    node: NodeName
    run_index: int
    sources: tuple[Source | None, ...]
    outputs: tuple[Batch, ...]
    took_ms: int
    notes: Notes = NO_NOTES
    error: Digest | None = None
    reason: reasons.NoTriesLeft | None = None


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


class RunSuspended(BaseEvent, frozen=True, tag="RunSuspended"):
    node: NodeName
    until: Millis | None


class RunResumed(BaseEvent, frozen=True, tag="RunResumed"):
    node: NodeName
    by: Waker
    items: Batch | None = None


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


Event = (
    RunStarted
    | NodeEnqueued
    | NodePopped
    | NodeSkipped
    | AttemptStarted
    | AttemptFailed
    | CallStarted
    | CallFinished
    | TaskRecorded
    | InputParked
    | BranchEnded
    | WaitingReleased
    | ReleaseDeferred
    | SlotDropped
    | RunSuspended
    | RunResumed
    | RunRecovered
    | RunFinished
)


class Entry(Struct, frozen=True):
    """An event at its place in a run's log."""

    seq: int
    step: int
    at: Millis
    event: Event
