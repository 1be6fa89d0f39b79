"""What `why` returns, and the turns of phrase that its sentences share."""

from collections.abc import Sequence
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from ...engine.workflow import NodeName
from ..phrases import listed

MAX_LISTED = 5
MAX_CHAIN = 10

NodeStatus = Literal[
    "ran", "failed", "skipped", "abandoned", "under way", "not yet", "did not run", "unknown"
]


class Sentence(Struct, frozen=True):
    text: str
    node: NodeName | None = None
    """The node that it tells of, for a reader to ask about next."""
    step: int | None = None
    """The step that it tells of."""
    traceback: str | UnsetType = UNSET
    """That of the Python exception that it tells of."""


class Explanation(Struct, frozen=True):
    run: str
    node: NodeName
    step: int | None
    """The step that was asked about."""
    verdict: NodeStatus
    sentences: list[Sentence]
    """The answer first, and then its causes, each nearer to the root than the one before."""


def some_of(words: Sequence[object]) -> str:
    """A list that stays short, and keeps both its ends."""
    if len(words) <= MAX_LISTED:
        return listed(words)
    return f"{', '.join(map(str, words[:3]))}, … and {words[-1]}"


def steps_named(steps: Sequence[int]) -> str:
    return f"step{'s' * (len(steps) > 1)} {some_of(steps)}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def stop(text: str) -> str:
    """Ends a sentence whose last words may be someone else's, such as an error's."""
    return text if text.endswith((".", "?", "!", "…")) else f"{text}."


def shortened(chain: list[Sentence]) -> list[Sentence]:
    """Keeps the near end and the root."""
    if len(chain) <= MAX_CHAIN:
        return chain
    head, tail = chain[:3], chain[3 - MAX_CHAIN + 1 :]
    gap = f"({len(chain) - len(head) - len(tail):,} more links of the chain are left out.)"
    return [*head, Sentence(gap, chain[3].node, chain[3].step), *tail]
