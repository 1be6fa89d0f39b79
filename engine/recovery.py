"""What follows when a run is taken up after its owner stopped, died or froze."""

from . import events as e
from . import reasons
from .outcomes import Recover
from .state import RunState
from .workflow import Workflow

CRASHES_BEFORE_SUSPICION = 3


def after_recovery(workflow: Workflow, state: RunState, recover: Recover) -> list[e.Event]:
    recovered = e.RunRecovered(recover.owner, recover.lost_owner)
    if not state.is_at_work:
        return [recovered]

    for step in state.all_active if workflow.holds_calls_in_doubt else ():
        if in_doubt := sum(call.finished is None for call in step.journal.in_doubt):
            reason = reasons.CallsInDoubt(in_doubt, state.name_in_hold(step), step.id)
            return [recovered, e.RunHeld(reason)]

    crashes = state.crashes + 1
    if recover.lost_owner is not None and crashes >= CRASHES_BEFORE_SUSPICION:
        return [recovered, e.RunHeld(reasons.Suspected(crashes))]
    return [recovered]
