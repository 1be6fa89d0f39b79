"""What follows when a run is taken up after its owner stopped, died or froze."""

from . import events as e
from . import reasons
from .lifecycle import Phase
from .outcomes import Recover
from .state import RunState
from .workflow import Workflow

CRASHES_BEFORE_SUSPICION = 3


def after_recovery(workflow: Workflow, state: RunState, recover: Recover) -> list[e.Event]:
    recovered = e.RunRecovered(recover.owner, recover.lost_owner)
    if state.held or state.phase in (Phase.SUSPENDED, Phase.PAUSED):
        return [recovered]

    calls = state.current.journal.in_doubt if state.current else ()
    in_doubt = sum(call.finished is None for call in calls)
    if in_doubt and workflow.holds_calls_in_doubt:
        return [recovered, e.RunHeld(reasons.CallsInDoubt(in_doubt))]

    crashes = state.crashes + 1
    if recover.lost_owner is not None and crashes >= CRASHES_BEFORE_SUSPICION:
        return [recovered, e.RunHeld(reasons.Suspected(crashes))]
    return [recovered]
