"""What the scheduler lends to a node. Nodes know these interfaces, and never the store."""

# ruff: noqa: B027

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, BinaryIO, Literal, Protocol

from ...engine.data import Batch, Digest, Millis, Task
from ...engine.events import CallId
from ...engine.journal import Call
from ...engine.workflow import Node, NodeName, Workflow
from ..secrets import Secrets
from .call_policy import ACTS, Asked, CallPolicy, Reply, Request, any_reply
from .errors import NodeError
from .items import Item
from .permissions import Permissions
from .resources import Resources
from .rows import Rows
from .step_host import StepHost
from .values import JsonObject, Value

Age = Literal["current", "interrupted", "earlier try", "earlier run"]
"""A call was made in this try, before a crash or a hold in it, in an earlier try, or in the run
that this one is a retry or a fork of."""


class BlobWriter(Protocol):
    """Stores bytes as they come, and keeps no more than a few megabytes of them in memory.

    Unless it is finished, nothing is stored.
    """

    size: int

    def write(self, data: bytes) -> None:
        """It takes some milliseconds for each megabyte."""
        ...

    def finish(self) -> Digest: ...


class Payloads(Protocol):
    """The run's stored data. Any thread may use it."""

    def read(self, digest: Digest) -> bytes: ...

    def stream(self, digest: Digest) -> Iterator[bytes]:
        """The same bytes, about a megabyte at a time."""
        ...

    def size(self, digest: Digest) -> int:
        """Roughly, in bytes. It does not read more than a megabyte or two."""
        ...

    def exact_size(self, digest: Digest) -> int:
        """Of what `stream` gives. It may have to read all of that."""
        ...

    def lists(self, digest: Digest) -> Iterable[bytes]:
        """The items of a batch as several JSON lists, of about a megabyte each."""
        ...

    def parts(self, batch: Batch) -> Sequence[Batch]:
        """The same items in one or more batches, of about a megabyte each."""
        ...

    def writer(self) -> BlobWriter: ...

    def temporary_file(self) -> BinaryIO:
        """For bytes that may yet be stored. It has no name, and is gone once it is closed."""
        ...

    def read_json(self, digest: Digest) -> Any: ...

    def write(self, data: bytes, shown: bytes | None = None) -> Digest:
        """The bytes reach the disk with the run's next commit.

        Readers of the log see them with their secrets masked, or else see `shown` in their place.
        """
        ...

    def write_json(self, value: Any) -> Digest: ...

    @property
    def secrets(self) -> Secrets: ...

    async def store_items(self, items: Sequence[Item]) -> Batch:
        """For items that may be too large to encode on the event loop."""
        ...

    def items(self, batch: Batch) -> Sequence[Item]:
        """Shared between readers: never change them.

        A long list is decoded only where it is looked at. Keep the result to pick many items.
        """
        ...


class Shared(Protocol):
    """JSON that outlives the run and is shared by the runs of its workflow.

    Changes commit with the event that ends the attempt. If another run changed the value in the
    meantime, the node is entered again.
    """

    def get(self, name: str) -> Any:
        """A copy of the value, or None."""
        ...

    def set(self, name: str, value: Any) -> None: ...

    def peek(self, name: str) -> Any:
        """The value as it is stored now, which is not kept in memory. Safe to call in a thread."""
        ...

    def rows(self, name: str) -> Rows:
        """A new view of the rows that belong to the value."""
        ...

    def delete(self, name: str) -> None:
        """Whatever its version. The attempt must not use that name again."""
        ...

    @property
    def owner(self) -> str:
        """The same for all views of the same state."""
        ...

    @property
    def is_private(self) -> bool:
        """It is a fork's view, which reads what the others store until it changes that value."""
        ...

    @property
    def common(self) -> "Shared":
        """What the runs of all workflows share."""
        ...


class Credentials(Protocol):
    def get(self, node: Node, kind: str) -> JsonObject:
        """The decrypted fields of the node's credential of that type, or a `NodeError`."""
        ...

    async def update(self, node: Node, kind: str, fields: JsonObject) -> None:
        """Stores changed fields, such as a refreshed token."""
        ...

    def renewing(self, node: Node, kind: str) -> AbstractAsyncContextManager[None]:
        """Nobody else renews that credential meanwhile. Read it again: they may just have."""
        ...


class RunView(Protocol):
    """The run, as far as it has come."""

    @property
    def id(self) -> str: ...

    @property
    def mode(self) -> str:
        """What started it, in n8n's words: cli, webhook, trigger, integrated, error or retry."""
        ...

    @property
    def workflow(self) -> Workflow: ...

    @property
    def is_where_it_began(self) -> bool:
        """It has been in this process's memory since its start, and so has met no other code."""
        ...

    @property
    def resources(self) -> Resources | None:
        """Its own, which are closed when it ends, rests for long or is given up by this process.
        There are none unless it is being driven."""
        ...

    @property
    def timezone(self) -> str: ...

    @property
    def payloads(self) -> Payloads: ...

    def tasks(self, node: NodeName) -> Sequence[Task]:
        """The node's finished runs, by run index."""
        ...

    def pinned(self, node: NodeName) -> Batch | None: ...

    def parameters(self, node: NodeName) -> JsonObject:
        """Unevaluated, with the defaults that files leave out."""
        ...

    def memory(self, node: NodeName) -> JsonObject:
        """A copy of what the node keeps between its runs: n8n's node context."""
        ...

    def labels(self) -> dict[str, str]:
        """A copy of the run's Execution Data: n8n's `$execution.customData`."""
        ...

    def is_date(self, timestamp: str) -> bool:
        """Whether a node has given that text as a date, which JSON cannot say."""
        ...


class History:
    """The calls in the step's journal, for a node type that has rules of its own about them.

    This one is empty. A host that records calls has a subclass.
    """

    @property
    def calls(self) -> Mapping[CallId, Call]:
        """Never change them."""
        return {}

    @property
    def last_returned(self) -> int:
        """The last try that returned items and was tried again all the same, or 0."""
        return 0

    def age_of(self, call: Call) -> Age:
        return "current"

    def expire(self, calls: Iterable[CallId]) -> None:
        """These look-ups are made again when the node asks for them."""

    def rewind(self, item: int, kind: str) -> None:
        """The node is about to ask for the item's calls of that kind again, from the first."""

    async def keep_receipt(self, key: str, receipt: object) -> None:
        """From within `send`: puts JSON on disk, by which `look_into` can later ask the other side
        whether this call took effect. Do so just before it does."""


class Host(ABC):
    """One attempt's way to the world outside the node.

    By itself it has no log, so the methods that only serve a log do nothing. The host of a step
    fills them in, and those of triggers and of rehearsed nodes need not.
    """

    run: RunView
    permissions: Permissions
    resources: Resources
    secrets: Secrets
    """The run's. Whatever it stores is searched for them. Mask any text that is logged."""
    clock_pace: float | None = None
    """Set in a rehearsal, where JavaScript's clock must read the same each time. It then begins
    at `now`, and after n readings has moved by n² times this, in milliseconds. So it stands
    still for ordinary work, and yet a busy wait ends."""

    @property
    @abstractmethod
    def credentials(self) -> Credentials: ...

    @property
    @abstractmethod
    def shared(self) -> Shared: ...

    @property
    @abstractmethod
    def seed(self) -> str:
        """Unguessable hex for `Math.random`, the same whenever this step is entered again."""

    @abstractmethod
    def random_bytes(self, count: int) -> bytes:
        """New ones each time, which are fit for a key. In a rehearsal they follow from the seed."""

    @abstractmethod
    def now(self) -> Millis: ...

    @abstractmethod
    async def pause(self, duration_ms: float) -> None:
        """A short one, which is not recorded."""

    @abstractmethod
    def require_real(self, what: str) -> None:
        """Call it before reaching the outside other than through `call`. In a rehearsal it raises
        `NodeError`. `what` follows the node's name, as in "runs Python"."""

    @abstractmethod
    def variables(self) -> Mapping[str, str]: ...

    @abstractmethod
    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        """Asking retires a URL that has been used, so ask only when the workflow reads it."""

    async def call(
        self,
        item: int,
        kind: str,
        request: Request,
        send: Callable[[Request, str], Awaitable[Reply]],
        reply_type: type[Reply],
        succeeded: Callable[[Reply], bool] = any_reply,
        *,
        policy: CallPolicy[Request, Reply] = ACTS,
        by: NodeName | None = None,
    ) -> Reply:
        """Makes one recorded call to the outside, unless the journal has the answer to it.

        `send` gets the request and the idempotency key. If the call is in doubt, those are the
        ones that it had before. It raises `NodeError` if no reply came, which is recorded and
        raised too. Requests and replies are stored as JSON: large bytes belong in a payload.

        A retry repeats the call unless it `succeeded`. If the node is entered again and asks for
        something else in its place, the run is held.

        A node that may be a sub-node gives its own name as `by`.
        """
        return await self._make(Asked(item, kind, request, send, reply_type, succeeded, policy, by))

    @abstractmethod
    async def _make(self, asked: Asked[Request, Reply]) -> Reply: ...

    # What needs a log

    @property
    def history(self) -> History:
        return History()

    @property
    def step(self) -> StepHost:
        """Raises `NodeError` for a node that is not being run as a step, such as a trigger."""
        raise NodeError("A node can wait, reply or start other nodes only while it runs as a step")

    def note_state(self, name: str, value: Value) -> None:
        """Has the log keep what the node read under that name in `shared`, or as much of it as the
        node depends on. In a rehearsal, `shared` gives that. Do not change it afterwards."""

    def note_use(self, sub_node: NodeName) -> None:
        """Has the log say that the sub-node has worked within this step."""

    async def take_turn(self, name: str, *, in_every_process: bool = False) -> None:
        """Waits until no other attempt has that turn, and keeps it until this one's changes to
        shared state are committed. The node must not wait meanwhile. A turn in every process
        also lasts through the pause before a retry.

        An attempt gets just the first that it asks for, so that two never wait for each other. A
        trigger gets none: whoever writes its changes tries again if another was first.
        """

    async def commit_shared(self) -> None:
        """Stores the changes to shared state so far, whatever becomes of the attempt. Those of a
        trigger are written with its run."""
