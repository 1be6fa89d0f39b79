"""Which events may follow which. A log that breaks this table is damaged."""

import enum

from . import events as e


class Phase(enum.Enum):
    UNBORN = "not started"
    SCHEDULING = "between nodes"
    POPPED = "about to run a node"
    RUNNING = "running a node"
    PAUSED = "pausing before a retry"
    SUSPENDED = "suspended"
    FINISHED = "finished"

    __hash__ = object.__hash__  # Enum's own is written in Python, and this is the hot path


class IllegalEvent(Exception):
    def __init__(self, phase: Phase, event: e.Event) -> None:
        super().__init__(f"{type(event).__name__} cannot happen while a run is {phase.value}")


Moves = dict[type[e.BaseEvent], Phase]

_MOVES: dict[Phase, Moves] = {
    Phase.SCHEDULING: {
        e.NodeEnqueued: Phase.SCHEDULING,
        e.InputParked: Phase.SCHEDULING,
        e.BranchEnded: Phase.SCHEDULING,
        e.WaitingReleased: Phase.SCHEDULING,
        e.ReleaseDeferred: Phase.SCHEDULING,
        e.SlotDropped: Phase.SCHEDULING,
        e.NodePopped: Phase.POPPED,
        e.RunForked: Phase.SCHEDULING,
    },
    Phase.POPPED: {
        e.AttemptStarted: Phase.RUNNING,
        e.NodeContinued: Phase.RUNNING,
        e.NodeSkipped: Phase.SCHEDULING,
        e.RunForked: Phase.POPPED,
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
        e.NodeAsked: Phase.SCHEDULING,
        e.RunForked: Phase.POPPED,
        e.RunSuspended: Phase.SUSPENDED,
        e.TaskRecorded: Phase.SCHEDULING,
        e.NodeSkipped: Phase.SCHEDULING,
    },
    Phase.PAUSED: {e.AttemptStarted: Phase.RUNNING, e.RunForked: Phase.POPPED},
    Phase.SUSPENDED: {e.RunResumed: Phase.RUNNING, e.RunForked: Phase.SUSPENDED},
}

_AT_ANY_TIME: tuple[type[e.BaseEvent], ...] = (
    e.RunRecovered,
    e.RunHeld,
    e.RunReleased,
    e.RunAdmitted,
    e.WorkflowChanged,
    e.CallbackAccepted,
    e.CallbackRefused,
)

TRANSITIONS: dict[Phase, Moves] = {
    phase: {**moves, **dict.fromkeys(_AT_ANY_TIME, phase), e.RunFinished: Phase.FINISHED}
    for phase, moves in _MOVES.items()
}
TRANSITIONS[Phase.UNBORN] = {e.RunStarted: Phase.SCHEDULING}
TRANSITIONS[Phase.FINISHED] = {e.RunErased: Phase.FINISHED}


def phase_after(phase: Phase, event: e.Event) -> Phase:
    following = TRANSITIONS[phase].get(type(event))
    if following is None:
        raise IllegalEvent(phase, event)
    return following
