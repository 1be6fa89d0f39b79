"""What is examined, and what is found."""

from collections.abc import Callable, Collection, Sequence
from typing import Literal

from msgspec import Struct

from ...engine.data import Digest
from ...store.rows import EventRow, Identity


class Evidence(Struct, frozen=True):
    """One run, from a store or from an exported file. None of it is trusted."""

    identity: Identity
    rows: Sequence[EventRow]
    digests: Collection[Digest]
    payload: Callable[[Digest], bytes | None]
    workflow: Callable[[str], bytes | None]
    logs_erasures: bool = True
    """False for format 1, in which an erasure left no event."""


class Fault(Struct, frozen=True):
    kind: Literal["log", "payload", "workflow", "decision", "run list", "snapshot"]
    text: str
    seq: int | None = None
    step: int | None = None

    def __str__(self) -> str:
        step = "" if self.step is None else f" (step {self.step})"
        return self.text if self.seq is None else f"event {self.seq}{step}: {self.text}"


class Unsound(Exception):
    """A fault past which the log cannot be followed."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(str(fault))
        self.fault = fault


class Verification(Struct):
    run: str
    events: int = 0
    """The number of the last event."""
    last_hash: str | None = None
    faults: list[Fault] = []
    is_erased: bool = False
    redacted: list[Digest] = []
    """Payloads in which an export masked resume tokens, so that the log cannot vouch for them."""
