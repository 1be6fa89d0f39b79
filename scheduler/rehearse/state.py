"""What a rehearsed node finds in place of the run, the shared state and the credentials."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NoReturn

from ...engine.data import Batch, Digest, Task
from ...engine.workflow import Node, NodeName, Workflow
from ...nodes.dates import Dates
from ...nodes.program import Program
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.host import Shared
from ...nodes.sdk.values import JsonObject, Value
from ...runs.payloads import Payloads
from ...runs.sealed import for_readers
from ..vault.sealing import KeyNeeded, Sealer


@dataclass
class View:
    """A `RunView`: of the rehearsal so far, or of the recorded run as it was at one step."""

    id: str
    mode: str
    program: Program
    timezone: str
    payloads: Payloads
    tasks_of: Callable[[NodeName], Sequence[Task]]
    pins: Mapping[NodeName, Batch]
    memories: Mapping[NodeName, Digest]
    stored_labels: Digest | None
    dates: Dates = field(default_factory=Dates)
    is_where_it_began = True
    resources = None

    @property
    def workflow(self) -> Workflow:
        return self.program.workflow

    def tasks(self, node: NodeName) -> Sequence[Task]:
        return self.tasks_of(node)

    def pinned(self, node: NodeName) -> Batch | None:
        return self.pins.get(node)

    def parameters(self, node: NodeName) -> JsonObject:
        return self.program.parameters(node)

    def memory(self, node: NodeName) -> JsonObject:
        return self.payloads.read_json(self.memories[node]) if node in self.memories else {}

    def labels(self) -> dict[str, str]:
        return self.payloads.read_json(self.stored_labels) if self.stored_labels else {}

    def is_date(self, timestamp: str) -> bool:
        return self.dates.includes(self, timestamp)


class MaskingSealer(Sealer):
    """Without the key, as for a run from another machine, nodes get their secrets masked."""

    has_masked = False

    def open(self, stored: bytes) -> bytes:
        try:
            return super().open(stored)
        except KeyNeeded:
            self.has_masked = True
            return for_readers(stored)

    def seal(self, data: bytes, masked: Callable[[], bytes], *, always: bool = False) -> bytes:
        """Sealing would make the key file, and nothing that a rehearsal writes is stored."""
        return super().seal(data, masked, always=always) if self._has_key else data

    @cached_property
    def _has_key(self) -> bool:
        return self._key.exists()


class RecordedState:
    """A `Shared` with what the recorded step saw. What it did not see is read as it is today."""

    is_private = True
    owner = ""

    def __init__(
        self, seen: Mapping[str, Value], today: Shared, cannot: Callable[[str], NoReturn]
    ) -> None:
        self._seen, self._today, self._cannot = seen, today, cannot
        self.written: dict[str, Value] = {}
        self.names_read: set[str] = set()
        self.has_peeked = False
        self._common: RecordedState | None = None

    @property
    def has_guessed(self) -> bool:
        has_peeked = self.has_peeked or self.common.has_peeked
        return has_peeked or not self.names_read <= self._seen.keys()

    def get(self, name: str) -> Any:
        if name in self.written:
            return deepcopy(self.written[name])
        self.names_read.add(name)
        return deepcopy(self._seen[name]) if name in self._seen else self._today.get(name)

    def set(self, name: str, value: Any) -> None:
        self.written[name] = value

    def peek(self, name: str) -> Any:
        self.has_peeked = True
        return self._today.peek(name)

    def rows(self, name: str) -> NoReturn:
        self._cannot(_COMMON)

    def delete(self, name: str) -> NoReturn:
        self._cannot(_COMMON)

    @property
    def common(self) -> "RecordedState":
        if self._common is None:
            self._common = _CommonState({}, self._today.common, self._cannot)
        return self._common


_COMMON = "uses a data table or fills a vector store, whose contents are not in the log"


class _CommonState(RecordedState):
    """Modules and vector stores are read through `peek`, as they are today."""

    def get(self, name: str) -> NoReturn:
        self._cannot(_COMMON)

    def set(self, name: str, value: Any) -> NoReturn:
        self._cannot(_COMMON)


class UnchangingCredentials:
    """Nothing is sent, so a credential that is missing can be an empty one."""

    def __init__(self, real: Callable[[Node, str], JsonObject]) -> None:
        self._real = real
        self.has_guessed = False

    def get(self, node: Node, kind: str) -> JsonObject:
        try:
            return self._real(node, kind)
        except NodeError:
            self.has_guessed = True
            return {}

    async def update(self, node: Node, kind: str, fields: JsonObject) -> None:
        pass

    def renewing(self, node: Node, kind: str) -> AbstractAsyncContextManager[None]:
        return nullcontext()
