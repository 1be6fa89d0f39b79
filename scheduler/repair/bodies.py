"""What a retry or a fork takes back of the answers that a body has heard."""

from ...audit.phrases import listed
from ...engine.body.state import CANCEL, Body
from ...engine.errors import Refusal
from ...engine.events import TaskRecorded
from ...engine.state import RunState
from ...runs.run import StoredRun


def first_unheard(run: StoredRun, *, is_retry: bool) -> int | None:
    """`run` has been folded as far as it is to be copied. None if the body is to hear all again.

    A body that has ended with a step's failure, or with a cancel, goes on as if that had not come.
    But if it has run further steps since, those may have undone the earlier ones, as a saga's do.
    To go on as if they had not would, say, charge for a booking that has been canceled.
    """
    state = run.state
    if (body := state.body) is None or (first := _ended_with(state, body)) is None:
        return None
    later = [each for each in body.requests.values() if each.after > first and not each.is_void]
    if not later:
        return first
    if body.open or not is_retry:  # its clean-up was cut short, or the operator has chosen a step
        return None

    request = body.requests.get(body.answers[first].request)
    what = f"{request.node} failed" if request else "it was canceled"
    before = request.step - 1 if request else later[0].step - 1
    names = listed(list(dict.fromkeys(each.node for each in later)))
    raise Refusal(
        f"after {what}, run {run.id} went on with {names}, which may have undone earlier steps. "
        f"Start a new run, or if those still stand, fork this one at step {before}"
    )


def _ended_with(state: RunState, body: Body) -> int | None:
    """The position of the first answer that has made the body end, or is a cancel."""
    result = state.steps[body.node].result
    if isinstance(result, TaskRecorded) and result.reason:
        requests = result.reason.causes
    else:
        requests = (CANCEL,)
    ending = (
        at for at, each in enumerate(body.answers) if each.request in requests and not each.is_void
    )
    return next(ending, None)
