"""Works out what each node depends on besides its items, for branches that run in parallel."""

import re
from collections.abc import Iterator

from msgspec import structs

from ..engine.workflow import Footprint, Node, Workflow
from .builtin.web.listening import Listener
from .expressions.needs import code_in
from .program import Program
from .sdk.node_type import EXECUTION_DATA

STATIC_DATA = "static data"

_QUOTED = r"""(?: '(?P<single>[^'\\]*)' | "(?P<double>[^"\\]*)" | `(?P<back>[^`\\$]*)` )"""
_REFERENCE = re.compile(
    rf"""(?: \$ | (?<![\w.])_ ) (?:
        items \s* \( \s* \)  # without a name, this is the node's own input
      | (?: (?:items)? \s* (?:\?\.)? \( | node \s* (?:\?\.)? \[ ) \s* {_QUOTED} \s* [,)\]]
      | node \s* \??\. \s* (?P<dotted> [\w$]+ )
      | (?P<unknown> \s* \( | node\b | items \s* \( | getPairedItem | evaluateExpression )
    )""",
    re.VERBOSE,
)
_GLOBAL_STATIC_DATA = re.compile(r"""getWorkflowStaticData(?!\s*\(\s*['"`]node['"`]\s*\))""")


def with_max_parallel(workflow: Workflow, limit: int) -> Workflow:
    """The workflow, allowing so many steps to be open at once."""
    program = Program(workflow)
    nodes = {
        name: structs.replace(
            node, footprint=footprint_of(program, node) if limit > 1 else Footprint()
        )
        for name, node in workflow.nodes.items()
    }
    return structs.replace(workflow, nodes=nodes, max_parallel=limit)


def _nodes_named_by(node: Node) -> Iterator[str | None]:
    """Those that its expressions and code read. None is a name that is worked out as it runs."""
    for code in code_in(node):
        for found in _REFERENCE.finditer(code):
            if found.lastgroup:
                yield None if found.lastgroup == "unknown" else found[found.lastgroup] or None


def footprint_of(program: Program, node: Node) -> Footprint:
    if node.disabled or program.problems([node]):
        return Footprint()
    behaviour, code = program.behaviour(node.name), "\n".join(code_in(node))
    named = {*_nodes_named_by(node), *behaviour.nodes_read(program.workflow)}
    changes = {*behaviour.changes_state}
    changes |= {STATIC_DATA} if _GLOBAL_STATIC_DATA.search(code) else set()
    changes |= {EXECUTION_DATA} if "customData" in code else set()
    return Footprint(
        reads=tuple(sorted(name for name in program.workflow.nodes if name in named)),
        reads_any_node=None in named,
        reads_state=tuple(sorted(behaviour.reads_state)),
        changes_state=tuple(sorted(changes)),
        waits_for_callback=isinstance(behaviour, Listener) and bool(behaviour.callback_routes()),
        may_end_branch=behaviour.may_end_branch,
    )
