"""A line for each step: what ran, and the stack and the waiting area after it.

Where branches run in parallel, a step that is still open when another begins or ends has two lines.
"""

from collections.abc import Iterator

from msgspec import Struct

from ..engine import events as e
from ..engine.lifecycle import Phase
from ..engine.state import RunState
from ..runs.run import StoredRun
from .phrases import counts
from .python_steps import request_text
from .steps import step_of

_TURNS = (
    e.NodePopped,
    e.StepRequested,
    e.ResultDeferred,
    e.TaskRecorded,
    e.NodeSkipped,
    e.StepAbandoned,
)


class TraceLine(Struct, omit_defaults=True):
    step: int
    verb: str
    node: str
    out: str
    stack: list[str]
    waiting: dict[str, list[list[int | None]]]
    request: str = ""
    """For a step that a body has requested, which leaves the stack as it is."""

    def __str__(self) -> str:
        if self.request:
            return f"  {self.verb} {self.request} at step {self.step}"
        return (
            f"{self.verb} {self.node:<8} out {self.out:<4} "
            f"stack {stack_text(self.stack)}  waiting {waiting_text(self.waiting)}"
        )


def waiting_counts(state: RunState) -> dict[str, list[list[int | None]]]:
    """For each join and slot, how many items each input has; None if it has not arrived."""
    return {
        join: [[fed and fed.items.count for fed in slots.by_number[n]] for n in slots.numbers]
        for join, slots in state.waiting.items()
    }


def stack_text(stack: list[str]) -> str:
    return f"[{', '.join(stack)}]"


def waiting_text(waiting: dict[str, list[list[int | None]]]) -> str:
    def slot_text(slot: list[int | None]) -> str:
        return f"[{','.join('·' if count is None else str(count) for count in slot)}]"

    joins = (join + "".join(map(slot_text, slots)) for join, slots in waiting.items())
    return f"{{{', '.join(joins)}}}"


def trace(run: StoredRun, until_step: int | None) -> Iterator[TraceLine]:
    """`run` has not been folded yet."""
    untold: tuple[int, str] | None = None
    requests: dict[int, e.StepRequested] = {}
    for entry, link in run.unseen(until_step):
        event, turn = entry.event, None
        if isinstance(event, e.StepRequested):
            requests[event.step] = event
        if isinstance(event, _TURNS):
            turn = step_of(run.state, event) or entry.step, event.node
        if untold and (entry.step > run.state.step or turn not in (None, untold)):
            yield _line(run, *untold, requests.get(untold[0]))
            untold = None
        run.apply(entry, link)
        untold = turn or untold
    if untold:
        yield _line(run, *untold, requests.get(untold[0]))


def _line(run: StoredRun, step: int, node: str, asked: e.StepRequested | None) -> TraceLine:
    state = run.state
    task = next((each for each in run.tasks(node)[-1:] if each.step == step), None)
    begun = state.find_step(step if asked else node)
    if task is not None:
        verb = "failed" if task.error and (begun or asked) else "ran"
    elif begun is None and asked:
        verb = "abandoned"
    elif begun is None or begun.phase is Phase.ASKING:
        verb = "asked" if begun else "skipped"
    elif begun.phase is Phase.DONE:
        verb = "deferred"
    elif state.finished:
        verb = "stopped"
    else:
        verb = "waits" if begun.suspended or state.held else "running"
    out = counts(task.outputs) if task and verb == "ran" else "-"
    stack = [job.node for job in state.pending]
    request = request_text(run, asked) if asked else ""
    return TraceLine(step, verb, node, out, stack, waiting_counts(state), request)
