"""References to user data. Events hold these, and never the data itself."""

from typing import Annotated

from msgspec import Struct

from .workflow import NodeName

Digest = Annotated[str, "digest"]
"""The name of a payload: a salted hash of its bytes."""

Millis = int
"""A moment, in milliseconds since 1970 UTC."""


class Batch(Struct, frozen=True, omit_defaults=True, gc=False):
    """The items that one output gave. An empty batch has no payload."""

    count: int
    payload: Digest | None = None


class Source(Struct, frozen=True, gc=False):
    """One output of one run of a node."""

    node: NodeName
    output: int
    run_index: int


class Input(Struct, frozen=True, gc=False):
    """What one input of a node is given. Nothing fed an input that has no source."""

    items: Batch
    source: Source | None


NO_ITEMS = Batch(0)
UNFED = Input(NO_ITEMS, None)

ONE_EMPTY_ITEM = Batch(1)
"""What starts a trigger or a chased ancestor. It holds no user data, so it needs no payload."""


class Task(Struct, frozen=True, array_like=True, gc=False):
    """One finished run of a node."""

    node: NodeName
    run_index: int
    step: int
    inputs: tuple[Input, ...]
    outputs: tuple[Batch, ...]
    error: Digest | None
    console: Digest | None
    started_at: Millis
    took_ms: int

    def output(self, index: int) -> Batch:
        return self.outputs[index] if index < len(self.outputs) else NO_ITEMS
