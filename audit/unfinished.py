"""Puts into words what a run has in hand: its open steps, its hold, and what waits its turn."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..engine import events as e
from ..engine import reasons as r
from ..engine.data import Digest
from ..engine.lifecycle import Phase
from ..engine.step import Step
from ..engine.workflow import NodeName
from ..runs.run import StoredRun
from .phrases import clock_time, counted, inputs_named, listed
from .python_steps import role_of
from .reasons import why_deferred, why_finished, why_run_is_held
from .requests import request_named

MAX_REQUESTED = 5
MAX_OF_A_NAME = 2


def is_parallel(run: StoredRun) -> bool:
    """Several steps can also be left open by a move to a workflow that allows only one."""
    return run.graph.max_parallel > 1 or len(run.state.active) > 1


def doing(run: StoredRun, step: Step, at: str = "") -> str:
    """It follows the node's name. `at` is where to say when, such as " at step 4"."""
    state = run.state
    if step.phase is Phase.ASKING:
        return f"stepped aside{at} for the nodes that it asked for"
    if step.result and not has_ended_run(run, step):
        then = "the run ended before its turn came" if state.finished else "that waits its turn"
        return ending_of(run, step.result, f"{at}, but {then}")
    if step.result:
        return ending_of(run, step.result, at)
    if state.finished:
        if step.phase is Phase.RUNNING and state.body and state.body.node == step.node:
            return f"was cut short{at}, since {why_finished(state.finished.reason)}"
        was = "waiting" if step.phase in (Phase.SUSPENDED, Phase.WAITING) else "running"
        return f"was still {was}{at} when the run ended"
    if step.suspended:
        return f"is waiting{at} {until_what(run, step.suspended)}"
    if state.held:
        return f"is held{at}"
    if step.phase is Phase.WAITING and state.body:
        return f"is waiting{at} for {counted(len(state.body.open), 'step')} that it has requested"
    return f"is pausing{at} before its next try" if step.retry_at else f"is running{at}"


def some_open(steps: Iterable[Step]) -> tuple[list[Step], str]:
    """Those to show, and words for the rest, since a body may have thousands of steps open."""
    shown, taken, rest = list[Step](), Counter[NodeName](), Counter[NodeName]()
    for step in steps:
        if step.id and (taken[step.node] >= MAX_OF_A_NAME or len(shown) >= MAX_REQUESTED):
            rest[step.node] += 1
        else:
            shown.append(step)
            taken[step.node] += 1
    shares = [f"{count:,} at {name}" for name, count in rest.most_common(MAX_REQUESTED)]
    others = ", and others" if len(rest) > len(shares) else ""
    return shown, f"and {rest.total():,} more: {', '.join(shares)}{others}" if rest else ""


def resting_steps(run: StoredRun) -> Iterator[Step]:
    """Those that are suspended, and the requested steps that pause before another try."""
    return (each for each in run.state.all_active if each.suspended or (each.id and each.retry_at))


def rests_until(run: StoredRun, step: Step) -> str:
    if step.suspended:
        return until_what(run, step.suspended)
    return f"for try {step.attempt + 1}, until {clock_time(step.retry_at or 0, run.timezone)}"


def has_ended_run(run: StoredRun, step: Step) -> bool:
    """A step that fails stays open when its task is recorded, so that a retry can take it again."""
    return run.state.last_task is not None and run.state.last_task.step == step.last_number


def branches_of(run: StoredRun, *, with_waits: bool = True) -> Iterator[str]:
    """A line for each, unless the run takes one step at a time, when the stack says it all."""
    state = run.state
    if not is_parallel(run):
        return
    for step in state.active:
        if not has_ended_run(run, step) and (with_waits or not step.suspended):
            yield f"{step.node} {doing(run, step, f' at step {step.last_number}')}"
    if not state.finished:
        yield from map(" ".join, waiting_their_turn(run))


def waiting_their_turn(run: StoredRun) -> Iterator[tuple[NodeName, str]]:
    """Each node that is held back or has items that are, with words to follow its name."""
    for node, reason in run.state.deferred.items():
        yield node, f"waits its turn: {why_deferred(node, reason)}"
    early = Counter[tuple[NodeName, int]]()
    for each in run.state.all_deferred_inputs:
        early[each.node, each.input] += each.fed.items.count
    for (node, index), count in early.items():
        yield node, f"has {counted(count, 'item')} at {inputs_named([index])} that came early"


def error_text(run: StoredRun, error: Digest) -> str:
    return run.payloads.error(error)["message"]


def why_held(run: StoredRun, reason: r.HoldReason) -> str:
    """With the details, which may quote the run's data."""
    details = f". {error_text(run, reason.details)}" if isinstance(reason, r.CodeChanged) else ""
    return why_run_is_held(reason) + details


def until_what(run: StoredRun, suspended: e.RunSuspended) -> str:
    zone = run.timezone
    if suspended.awaits == "rate":
        return f"until {clock_time(suspended.until or 0, zone)}, to keep to its rate"
    ends = {"time": [], "callback": ["a callback comes"], "child": ["its sub-workflow ends"]}
    if role_of(run, suspended.node):
        ends |= {"callback": ["the signal comes"], "child": ["its run ends"]}
    time = [] if suspended.until is None else [clock_time(suspended.until, zone)]
    return f"until {', or at most until '.join([*ends[suspended.awaits], *time])}"


def ending_of(run: StoredRun, result: e.TaskRecorded | e.NodeSkipped, remark: str = "") -> str:
    if isinstance(result, e.TaskRecorded) and result.error:
        return f"failed{remark}: {error_text(run, result.error)}"
    return f"finished{remark}"


def both_requests(run: StoredRun, changed: r.RequestChanged) -> str:
    recorded, asked = (
        request_named(run.payloads, each) for each in (changed.recorded, changed.asked)
    )
    return f"It sent {recorded}, and now asks for {asked}"


def loose_ends(finished: e.RunFinished) -> list[str]:
    ends = [
        f"{each.node} never ran on {counted(each.items, 'item')}: "
        f"it still waited for {inputs_named(each.missing)}"
        for each in finished.stranded
    ]
    if finished.unfinished_loops:
        ends.append(f"{listed(finished.unfinished_loops)} still had items to hand out")
    if finished.undelivered:
        ends.append(f"No Wait took {counted(finished.undelivered, 'kept callback')}")
    return ends
