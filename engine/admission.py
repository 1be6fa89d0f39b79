"""Whether a run may go on now: its workflow may be paused, or have all the runs that it allows.

The rules are asked before a run's first step, before a node is entered, and while the run is held.
A hold for any other reason than these is for the operator to lift.
"""

from . import events as e
from . import reasons
from .outcomes import Review
from .state import RunState
from .workflow import Workflow


def after_review(workflow: Workflow, state: RunState, review: Review) -> list[e.Event]:
    match state.held:
        case reasons.Suspected() if review.is_alone:
            return [e.RunReleased("a process of its own")]
        case reasons.Unavailable() | reasons.CodeChanged() if can_supply(state, review):
            return [e.RunReleased("a process that has what it needs")]
        case None | reasons.WorkflowPaused() | reasons.Queued():
            pass
        case _:
            return []

    limit = workflow.max_concurrent_runs
    if review.paused_by is not None:
        reason = reasons.WorkflowPaused(review.paused_by)
    # If it queued while its caller kept a place, the two could wait for each other for ever.
    elif limit is None or state.place is not None or review.has_caller_in_place:
        return [e.RunReleased("its workflow")] if state.held else []
    elif review.queued_ahead < len(review.free_places):
        return [e.RunAdmitted(review.free_places[review.queued_ahead])]
    else:
        reason = reasons.Queued(limit)
    return [] if state.held == reason else [e.RunHeld(reason)]


def can_supply(state: RunState, review: Review) -> bool:
    """A suspected run, whose own process could not import the function, is not let into others.

    One whose code did not fit is, since new code comes only with them. If it then kills its process
    once more, it is a suspect again.
    """
    held = state.held
    if not isinstance(held, reasons.Unavailable | reasons.CodeChanged):
        return False
    is_safe = review.is_alone or not (isinstance(held, reasons.Unavailable) and held.is_suspect)
    return is_safe and held.missing in review.supplies and not review.has_tried
