"""Keeps track of n8n's order while steps run in another.

Everything that is pending has a rank, which is its path in the tree of what has led to what. A node
that goes to the front of the stack has the rank of the step that fed it, with one more number. So
it sorts behind whatever was ahead of that step, and ahead of whatever was behind it, whichever of
those have finished by now. A node that goes to the back has a rank above all others.

A few things that have happened must be put in n8n's order too: which task is the last, which join
began to wait first, and which resume URL is current where. Their ranks are kept as marks.
"""

from typing import TypeVar

from ..state import MarkKind, RunState, mark_name
from ..step import Job, Rank

Key = TypeVar("Key", str, int)
Value = TypeVar("Value")

MAX_LENGTH = 32
_LARGE = 2**31


def of_feeding(state: RunState) -> Rank:
    """A step feeds all its connections, one by one, before any of the nodes that it feeds run."""
    return (*state.origin, state.routed)


def at_front(state: RunState) -> Rank:
    """Each node that a step feeds goes in front of those that it has fed before."""
    return (*state.origin, _LARGE - state.routed)


def at_back(state: RunState) -> Rank:
    return (state.seq,)


def put_on_stack(state: RunState, job: Job) -> None:
    stack = state.stack
    if not stack or job.rank > stack[-1].rank:
        stack.append(job)
    else:
        stack.insert(next(at for at, other in enumerate(stack) if other.rank > job.rank), job)


def is_last(state: RunState, kind: MarkKind, rank: Rank) -> bool:
    """Whether nothing of that kind comes later in n8n's order. If so, the mark moves to it."""
    if state.marks.get(mark := mark_name(kind), ()) > rank:
        return False
    state.marks[mark] = rank
    return True


def in_order(state: RunState, kind: MarkKind, things: dict[Key, Value]) -> dict[Key, Value]:
    return dict(sorted(things.items(), key=lambda each: state.mark(kind, each[0])))


def shorten(state: RunState, job: Job) -> None:
    """Call it for a job that has just left the stack. Ranks would else grow with every step."""
    rank, stack = job.rank, state.stack
    is_first = not (state.steps or state.deferred_inputs or (stack and stack[0].rank < rank))
    if is_first and (not state.marks or max(state.marks.values()) <= rank):
        job.rank = (-state.seq,)  # below every rank that has been given out so far
        state.marks.clear()
    elif len(rank) > MAX_LENGTH:
        _renumber(state, job)


def _renumber(state: RunState, popped: Job) -> None:
    """The 0 keeps them all ahead of whatever goes to the back from now on."""
    inputs = state.all_deferred_inputs
    ranked = [popped, *(step.job for step in state.steps.values()), *state.stack, *inputs]
    ranks = {*(each.rank for each in ranked), *(each.join_rank for each in inputs)}
    new = {rank: (0, at) for at, rank in enumerate(sorted(ranks.union(state.marks.values())))}
    for each in ranked:
        each.rank = new[each.rank]
    for each in inputs:
        each.join_rank = new[each.join_rank]
    state.marks = {mark: new[rank] for mark, rank in state.marks.items()}
