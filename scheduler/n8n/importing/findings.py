"""What an import says of each thing, and its record of what has come."""

from typing import Literal

from msgspec import Struct

from ....store.records import Records

Kind = Literal[
    "credential", "variable", "data table", "static data", "seen keys", "workflow", "execution"
]
Fate = Literal["imported", "here already", "left out", "cannot come", "in both"]
"""What is left out was never meant to come. An execution in both has gone on in both engines."""


class Finding(Struct, frozen=True):
    kind: Kind
    id: str
    """In n8n."""
    name: str
    fate: Fate
    """In a dry run, the one that it would have."""
    notes: list[str] = []
    run: str | None = None
    """The run that an execution has become."""

    @property
    def is_fault(self) -> bool:
        return self.fate in ("cannot come", "in both")


IMPORTED = Records("n8n imports", str)
"""By `KIND/ID`, a digest of what came last. It tells which engine has changed it since."""
