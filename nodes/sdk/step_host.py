"""What a node can do only while it runs as a step: wait, reply, and have others run."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from ...engine.data import Batch, Input, Millis, Task
from ...engine.events import Waker
from ...engine.workflow import NodeName
from .body_host import BodyHost
from .errors import Failure
from .items import Item, Outputs
from .values import JsonObject

if TYPE_CHECKING:
    from .functions import Rate


class WaitResult(Struct, frozen=True):
    """How a wait ended."""

    by: Waker
    items: Sequence[Item] | None = None


class Callee(Struct, frozen=True, omit_defaults=True):
    """A sub-workflow: a deployed one by its id, or else the whole of its file."""

    id: str | None = None
    document: JsonObject | None = None
    is_of_app: bool = False
    """The id is that of one of the application's workflows, which need not be deployed."""


class ChildRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """It holds only the sub-workflow's own text, and the name of the payload with its items."""

    callee: Callee
    items: Batch
    wait: bool


class ChildResult(Struct, frozen=True, omit_defaults=True):
    """What came of a sub-workflow. With neither outputs nor an error, it was not waited for."""

    run: str
    outputs: list[list[Item]] | None = None
    """Its last node's, each item paired with the given item that it descends from, if known."""
    error: Failure | None = None


class Asker(Struct, frozen=True):
    """The node that asked for this one, and the item of its own that it did so for."""

    node: NodeName
    run_index: int
    fed: tuple[Input, ...]
    item: int


class Draft(Protocol):
    """The text of a reply while it is being written. Callers see it at once. It is not stored."""

    def restart(self) -> None:
        """Whatever has been added so far is void."""
        ...

    def add(self, text: str) -> None: ...


class StepHost(Protocol):
    @property
    def has_waited(self) -> bool:
        """The node has been entered again after a wait, whose answer it has not yet asked for."""
        ...

    async def wait(self, until: Millis) -> WaitResult:
        """Suspends the step. If the run wakes in another process, the node is entered again and
        this call returns the recorded answer."""
        ...

    async def wait_for_callback(self, until: Millis | None, details: object) -> WaitResult:
        """Like `wait`. `details` is stored as JSON, for the server that receives the callback."""
        ...

    async def reply(
        self, reply: object, *, with_wait: bool = False, item: int = 0, is_partial: bool = False
    ) -> None:
        """Records the answer, as JSON, for a caller who waits for one. A node that is entered again
        does not repeat the replies that it has given.

        `with_wait` commits it with the wait that follows at once, which the caller then finds. A
        partial one is only for a caller who is streamed to.
        """
        ...

    def draft(self, item: int) -> AbstractContextManager[Draft | None]:
        """Give the partial reply that it leads to within the block. A rehearsal has no drafts."""
        ...

    async def call_workflow(
        self, item: int, callee: Callee, items: Sequence[Item], *, wait: bool = True
    ) -> Outputs:
        """A recorded call that starts a run, exactly once. This step is suspended meanwhile.

        Raises `NodeError` if the sub-workflow cannot be started, or fails. One that is not waited
        for gives no outputs. Like the waits and `ask`, this must not be awaited while another call
        of the node is under way.
        """
        ...

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        """Has each node run as a step of its own, on those items, for that item of this node.

        The answer to each is its task, or None if it recorded none.
        """
        ...

    @property
    def tries(self) -> int:
        """Which try this is, counting from 1."""
        ...

    async def take_place(self, function: str, key: str, limit: int) -> Callable[[], None]:
        """Waits until fewer than so many have a place under that function and key, in any process.

        Call what it returns to leave the place.
        """
        ...

    async def take_start(self, function: str, key: str, rate: "Rate") -> Millis | None:
        """None if the rate lets a call start now, which is then counted. Else when to ask again."""
        ...

    async def wait_for_rate(self, until: Millis) -> None:
        """Like `wait`, but it waits anew whenever the node is entered again."""
        ...

    def body(self) -> BodyHost:
        """For a node that is the body of a Python workflow."""
        ...

    @property
    def asker(self) -> Asker | None:
        """For a node that runs because another asked for it."""
        ...
