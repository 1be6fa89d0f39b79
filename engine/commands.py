"""What `decide` tells the driver: the events to append, and then the work that is to be done."""

from collections.abc import Reversible, Sequence

from msgspec import Struct

from .data import Millis
from .events import Event
from .workflow import NodeName


class RunAttempt(Struct, frozen=True, gc=False):
    """Enter the node, or let it go on if it is still in memory."""

    node: NodeName


class RunRequested(Struct, frozen=True, gc=False):
    """Run these steps, which that body has requested. Those that are new come last."""

    by: NodeName
    steps: dict[int, None]


class SetTimer(Struct, frozen=True, gc=False):
    """Ask again at that time."""

    at: Millis


class FollowChildren(Struct, frozen=True, gc=False):
    """Keep the run until those sub-workflows have finished, or wait for long themselves.

    Those that are new come last.
    """

    runs: Reversible[str]


class LetGo(Struct, frozen=True, gc=False):
    """Give up the run. Its timer or a message will bring it to an owner again."""


Command = RunAttempt | RunRequested | SetTimer | FollowChildren | LetGo


class Ready(Struct, frozen=True, gc=False):
    """The driver appends the events, and asks again until it is given commands.

    These always describe all the work that should be under way, and not only what is new. So a
    driver that has just recovered the run needs nothing else, and one that has not can ignore what
    it is doing already. Nothing that a command sets off leaves the process before the events that
    led to it are on disk.
    """

    events: Sequence[Event] = ()
    commands: Sequence[Command] = ()
