"""What a body has requested, and what it has been told.

A *body* is the code of a Python workflow, such as an `async def` function. To the graph it is one
node. It *requests* steps as it goes: calls of functions, child runs, sleeps and waits for signals.
They do not go on the stack. Each opens at once, and any number can be open, also of one node.

Whenever such a step ends, its *answer* joins a list. The body hears the answers one at a time, in
that order, and runs as far as it can after each. So when it is entered again and hears the same
list, it makes the same requests at the same points, and every race ends as it did before.

Thousands of steps may be open. So beside them are indexes, which let each move take constant time.
"""

from bisect import bisect_left, insort

from msgspec import Struct

from ..data import NO_ITEMS, Batch, Digest, Millis
from ..events import RequestKind, TaskRecorded
from ..lifecycle import Phase
from ..step import Step
from ..workflow import NodeName

CANCEL = 0
"""Stands for the request in an answer that tells the body of a cancel."""


class Request(Struct, array_like=True, gc=False):
    """It is known by the number of its first step."""

    node: NodeName
    kind: RequestKind
    input: Batch
    after: int
    """How many answers the body had heard when it asked."""
    until: Millis | None
    signal: str | None
    step: int
    """Its latest. It has several if it was left without an answer, and requested again."""
    is_void: bool = False
    """A retry has set its failure aside, so mended code may ask for something else instead."""

    @property
    def is_wait(self) -> bool:
        """No node runs for it. The rules alone begin it and end it."""
        return self.kind in ("sleep", "signal")


class Answer(Struct, array_like=True, gc=False):
    request: int
    at: Millis
    output: Batch = NO_ITEMS
    error: Digest | None = None
    is_void: bool = False
    """It is not heard. It keeps its place, since requests count the answers before them."""


class Body(Struct):
    node: NodeName
    began_at: Millis
    requests: dict[int, Request] = {}
    answers: list[Answer] = []
    patches: dict[str, int] = {}
    """For each one that it has taken, how many answers it had heard by then."""
    canceled_by: str | None = None
    open: dict[int, Step] = {}
    unfinished: dict[int, Step] = {}
    """By request, the steps that failed or were abandoned. Another step for the same request takes
    over the journal, so that a call keeps its key, and is not made again if it has succeeded."""

    running: dict[int, None] = {}
    """In the order in which they began to run."""
    timers: list[tuple[Millis, int]] = []
    listening: dict[str, dict[int, None]] = {}
    """The steps that wait for each signal, oldest first."""
    children: dict[str, int] = {}
    """The step that waits for each child run."""

    @property
    def next_timer(self) -> Millis | None:
        return self.timers[0][0] if self.timers else None

    @property
    def binds_until(self) -> int:
        """How many answers the body had heard at the last request that its code must make again.

        It is -1 if there is none. A request that a retry has taken back does not bind the code.
        """
        return max((each.after for each in self.requests.values() if not each.is_void), default=-1)

    def step_for(self, request: int) -> Step | None:
        """The one that is open."""
        return self.open.get(self.requests[request].step) if request in self.requests else None

    def node_at(self, own: Step) -> NodeName:
        """That of its oldest open step, or of the one that has made it fail, or else its own."""
        if isinstance(result := own.result, TaskRecorded) and result.reason:
            return (
                self.requests[result.reason.causes[0]].node if result.reason.causes else self.node
            )
        return next(iter(self.open.values())).node if self.open else self.node

    def add_to_indexes(self, step: Step) -> None:
        if step.phase is Phase.RUNNING:
            self.running[step.id] = None
            return
        if step.timer is not None:
            insort(self.timers, (step.timer, step.id))
        if step.suspended and (signal := self.requests[step.request].signal) is not None:
            self.listening.setdefault(signal, {})[step.id] = None
        elif step.suspended and (child := step.child):
            self.children[child] = step.id

    def remove_from_indexes(self, step: Step) -> None:
        if step.phase is Phase.RUNNING:
            del self.running[step.id]
            return
        if step.timer is not None:
            del self.timers[bisect_left(self.timers, (step.timer, step.id))]
        if step.suspended and (signal := self.requests[step.request].signal) is not None:
            del self.listening[signal][step.id]
            if not self.listening[signal]:
                del self.listening[signal]
        elif step.suspended and (child := step.child):
            del self.children[child]
