"""What the operator must still supply for the nodes that have been imported."""

from ....engine.workflow import Node
from ....nodes.program import Program
from ...plans import lacks
from ...services import Services

_BROUGHT = ("credential", "variable", "table", "workflow")
"""A dry run has not stored these, so it cannot tell which of them would be missing."""


def needs_of(
    services: Services, program: Program, nodes: list[Node], *, is_dry_run: bool
) -> list[str]:
    is_listening = program.workflow.active
    found = lacks(program, nodes, services.store, services.permissions, listening=is_listening)
    return [str(each) for each in found if not (is_dry_run and each.need.kind in _BROUGHT)]
