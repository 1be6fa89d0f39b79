"""A line for each step: what ran, and the stack and the waiting area after it."""

from collections.abc import Iterator

from msgspec import Struct

from ..engine.lifecycle import Phase
from ..engine.state import RunState
from ..runs.run import Run
from .phrases import counts


class TraceLine(Struct):
    step: int
    verb: str
    node: str
    out: str
    stack: list[str]
    waiting: dict[str, list[list[int | None]]]

    def __str__(self) -> str:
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


def trace(run: Run, until_step: int | None) -> Iterator[TraceLine]:
    """`run` has not been folded yet."""
    for step, popped in run.steps(until_step):
        state = run.state
        task = next((each for each in run.tasks(popped)[-1:] if each.step == step), None)
        begun = state.steps.get(popped)
        if task is not None:
            verb = "failed" if task.error and begun else "ran"
        elif begun is None or begun.phase is Phase.ASKING:
            verb = "asked" if begun else "skipped"
        elif state.finished:
            verb = "stopped"
        else:
            verb = "waits" if begun.suspended or state.held else "running"
        out = counts(task.outputs) if task and verb == "ran" else "-"
        stack = [job.node for job in state.pending]
        yield TraceLine(step, verb, popped, out, stack, waiting_counts(state))
