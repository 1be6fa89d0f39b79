"""What a rehearsal has found."""

from typing import Any, Literal

from msgspec import Struct

from ...audit.changes import ValueChange
from ...engine.workflow import NodeName

Kind = Literal[
    "route",
    "data",
    "error",
    "input",
    "request",
    "dropped request",
    "credential",
    "state",
    "added",
    "dropped",
    "order",
    "end",
    "not rehearsed",
]


class Difference(Struct, frozen=True, omit_defaults=True, rename="camel"):
    kind: Kind
    node: NodeName | None
    text: str
    """One sentence, without its full stop."""
    changes: list[ValueChange] = []
    """`a` is the recorded value, and `b` the rehearsed one."""
    request: Any = None
    """All of a request that the log cannot answer."""
    count: int = 1
    """How often the node has differed in this way. The rest is of the first time."""


class Rehearsed(Struct, frozen=True, rename="camel"):
    id: str
    same: bool
    differences: list[Difference]
    workflow: str
    is_partial: bool
    """The run had not come to an end of its own, and was compared only as far as it had come."""
    taken_from_log: list[NodeName]
    """The nodes that could not be run, and gave their recorded results since nothing about them
    has changed. The trigger is not among them."""
