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


_MOVES: dict[Phase, dict[type[e.Event], Phase]] = {
    Phase.SCHEDULING: {
        e.NodeEnqueued: Phase.SCHEDULING,
        e.InputParked: Phase.SCHEDULING,
        e.BranchEnded: Phase.SCHEDULING,
        e.WaitingReleased: Phase.SCHEDULING,
        e.ReleaseDeferred: Phase.SCHEDULING,
        e.SlotDropped: Phase.SCHEDULING,
        e.NodePopped: Phase.POPPED,
    },
    Phase.POPPED: {
        e.AttemptStarted: Phase.RUNNING,
        e.NodeSkipped: Phase.SCHEDULING,
    },
    Phase.RUNNING: {
        e.CallStarted: Phase.RUNNING,
        e.CallFinished: Phase.RUNNING,
        e.AttemptFailed: Phase.PAUSED,
        e.RunSuspended: Phase.SUSPENDED,
        e.TaskRecorded: Phase.SCHEDULING,
        e.NodeSkipped: Phase.SCHEDULING,
    },
    Phase.PAUSED: {e.AttemptStarted: Phase.RUNNING},
    Phase.SUSPENDED: {e.RunResumed: Phase.RUNNING},
}

_AT_ANY_TIME: tuple[type[e.Event], ...] = (e.RunRecovered,)

TRANSITIONS: dict[Phase, dict[type[e.Event], Phase]] = {
    Phase.UNBORN: {e.RunStarted: Phase.SCHEDULING},
    **{
        phase: moves | dict.fromkeys(_AT_ANY_TIME, phase) | {e.RunFinished: Phase.FINISHED}
        for phase, moves in _MOVES.items()
    },
    Phase.FINISHED: {},
}


def phase_after(phase: Phase, event: e.Event) -> Phase:
    following = TRANSITIONS[phase].get(type(event))
    if following is None:
        raise IllegalEvent(phase, event)
    return following
