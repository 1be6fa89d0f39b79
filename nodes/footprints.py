"""Works out what each node depends on besides its items, for branches that run in parallel."""

import re
from collections.abc import Iterator

from msgspec import structs

from ..engine.workflow import Footprint, Node, NodeName, Workflow, reachable
from .builtin.web.forms.sequence import is_further_page
from .expressions.needs import code_in
from .program import Program
from .sdk.node_type import EXECUTION_DATA, REPLY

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
_HANDED_ON = re.compile(r"(?<![\w\\$.])\$(items)? *([,;)\n]|/\*|\.(call|apply|bind)\b)")
"""`$` as a value, as in `names.map($)`."""
_LINK = re.compile(r"resume(Form|Webhook)?Url|(\$|\b_)execution\b(?!\??\.)")
_GLOBAL_STATIC_DATA = re.compile(r"""getWorkflowStaticData(?!\s*\(\s*['"`]node['"`]\s*\))""")


def with_max_parallel(workflow: Workflow, limit: int) -> Workflow:
    """The workflow, allowing so many steps to be open at once."""
    program = Program(workflow)
    footprints = {
        name: footprint_of(program, node) if limit > 1 else Footprint()
        for name, node in workflow.nodes.items()
    }
    nodes = {
        name: structs.replace(node, footprint=_with_callers(workflow, footprints, name))
        for name, node in workflow.nodes.items()
    }
    return structs.replace(workflow, nodes=nodes, max_parallel=limit)


def as_wide_as(former: Workflow, program: Program) -> Program:
    """For a run that goes on under another file. It keeps its width unless that file gives one."""
    if former.max_parallel == 1 or "maxParallel" in program.workflow.settings:
        return program
    return Program(with_max_parallel(program.workflow, former.max_parallel))


def _with_callers(
    workflow: Workflow, footprints: dict[NodeName, Footprint], name: NodeName
) -> Footprint:
    """Replies need to keep their order only if they may go to the same caller."""
    footprint = footprints[name]
    if REPLY not in footprint.changes_state:
        return footprint

    def before(node: NodeName) -> list[NodeName]:
        return [] if footprints[node].has_own_caller else workflow.parents(node)

    callers = (node for node in reachable(workflow.parents(name), before) if not before(node))
    changes = {*footprint.changes_state, *(f"{REPLY} of {node}" for node in callers)} - {REPLY}
    return structs.replace(footprint, changes_state=tuple(sorted(changes)))


def _nodes_named_by(node: Node) -> Iterator[str | None]:
    """Those that its expressions and code read. None is a name that is worked out as it runs."""
    for code in code_in(node):
        yield from [None] if _HANDED_ON.search(code) else []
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
    waits = bool((listener := program.listener(node.name)) and listener.callback_routes)
    is_page = is_further_page(program.workflow, node)
    changes |= {REPLY} if is_page else set()
    return Footprint(
        reads=tuple(sorted(name for name in program.workflow.nodes if name in named)),
        reads_any_node=None in named,
        reads_state=tuple(sorted(behaviour.reads_state)),
        changes_state=tuple(sorted(changes)),
        reads_link=bool(_LINK.search(code)) or (waits and behaviour.is_hosted),
        waits_for_callback=waits,
        has_own_caller=waits and not is_page,
        may_end_branch=behaviour.may_end_branch,
    )
