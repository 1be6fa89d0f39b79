"""Which events may follow which. A log that breaks these tables is damaged.

A run begins with `RunStarted` and ends with `RunFinished`, after which it can only be erased. In
between, nodes are taken from its stack. Each opens a *step*, which goes through the phases below
until its node's result is recorded. By default one step is open at a time, but a workflow may allow
several. No node of the graph ever has two open steps, so an event names its step by naming the
node. The steps that a body requests are the exception, and their events carry their numbers.

A step is `RUNNING` while its node is at work, which includes waiting for a call. It is `SUSPENDED`
while the node waits for a time, a callback or a sub-workflow, and `ASKING` while the nodes that it
has asked for run as steps of their own. In those two phases the node need not be in memory: it is
entered again from its start, and its journal tells it what has happened. The same goes for a body
that is `WAITING`. It runs again as soon as it has an answer, without an event of its own for that.
"""

import enum

from . import events as e


class Phase(enum.Enum):
    CLOSED = "has no open step"
    POPPED = "is about to run"
    RUNNING = "is running"
    PAUSED = "pauses before a retry"
    SUSPENDED = "is suspended"
    ASKING = "waits for the nodes that it asked for"
    WAITING = "waits for the steps that it has requested"
    DONE = "has a result that is not recorded yet"

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is the hot path


TRANSITIONS: dict[Phase, dict[type[e.BaseEvent], Phase]] = {
    Phase.CLOSED: {e.NodePopped: Phase.POPPED, e.StepRequested: Phase.POPPED},
    Phase.POPPED: {
        e.AttemptStarted: Phase.RUNNING,
        e.NodeContinued: Phase.RUNNING,
        e.NodeSkipped: Phase.CLOSED,
    },
    Phase.RUNNING: {
        e.CallStarted: Phase.RUNNING,
        e.CallPrepared: Phase.RUNNING,
        e.CallFinished: Phase.RUNNING,
        e.CallChecked: Phase.RUNNING,
        e.CallsExpired: Phase.RUNNING,
        e.Replied: Phase.RUNNING,
        e.LinkRenewed: Phase.RUNNING,
        e.AttemptFailed: Phase.PAUSED,
        e.RunSuspended: Phase.SUSPENDED,
        e.NodeAsked: Phase.ASKING,
        e.PatchTaken: Phase.RUNNING,
        e.ProgressReported: Phase.RUNNING,
        e.SignalDropped: Phase.RUNNING,
        e.BodyYielded: Phase.WAITING,
        e.StepAbandoned: Phase.CLOSED,
        e.ResultDeferred: Phase.DONE,
        e.TaskRecorded: Phase.CLOSED,
        e.NodeSkipped: Phase.CLOSED,
    },
    Phase.PAUSED: {e.AttemptStarted: Phase.RUNNING, e.StepAbandoned: Phase.CLOSED},
    Phase.SUSPENDED: {e.RunResumed: Phase.RUNNING, e.StepAbandoned: Phase.CLOSED},
    Phase.WAITING: {e.NodeContinued: Phase.RUNNING},
    Phase.ASKING: {e.NodePopped: Phase.POPPED},
    Phase.DONE: {e.TaskRecorded: Phase.CLOSED, e.NodeSkipped: Phase.CLOSED},
}

STEP_EVENTS = frozenset(kind for moves in TRANSITIONS.values() for kind in moves)
"""All other events are about the run as a whole, and may come at any time while it is under way."""


class IllegalEvent(Exception):
    def __init__(self, event: e.Event, situation: str) -> None:
        super().__init__(f"{type(event).__name__} cannot happen while {situation}")
