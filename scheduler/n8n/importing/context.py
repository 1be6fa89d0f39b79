"""What the parts of one import share, and how a dry run differs from a real one."""

from ....engine.workflow import Node
from ....nodes.program import Program
from ....store.rows import Write
from ...plans import lacks
from ...services import Services
from ..source.storage import N8nSource
from .bindings import Bindings

_BROUGHT = ("credential", "variable", "table", "workflow")
"""A dry run has not stored these, so it cannot tell which of them would be missing."""


class ImportContext:
    def __init__(self, services: Services, source: N8nSource, by: str, *, is_dry_run: bool) -> None:
        self.services, self.source, self.by, self.is_dry_run = services, source, by, is_dry_run
        self.bindings = Bindings(services.store, source)

    async def commit(self, write: Write) -> None:
        if write != Write() and not self.is_dry_run:
            await self.services.writer.write(write)

    def needs_of(self, program: Program, nodes: list[Node]) -> list[str]:
        """What the operator must still supply for those nodes."""
        services, is_listening = self.services, program.workflow.active
        found = lacks(program, nodes, services.store, services.permissions, listening=is_listening)
        return [str(each) for each in found if not (self.is_dry_run and each.need.kind in _BROUGHT)]
