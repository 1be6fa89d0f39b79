"""Whether a run of a built workflow would be at the same place in another version of it.

The builder numbers steps that have the same name: "Sleep", "Sleep 2". So unlike in a file that
someone has drawn, a name can pass to another step when one is added or removed before it.
"""

import re
from collections.abc import Iterator

from ...audit.phrases import listed
from ...engine.state import RunState
from ...engine.workflow import Node, NodeName, Workflow
from ...nodes.builtin.functions import SCHEDULE_NODE, SIDE_BY_SIDE, is_built
from ...nodes.builtin.functions.body.side_by_side import SideBySide

_NUMBER = re.compile(r" \d+$")


def shifted(state: RunState, old: Workflow, new: Workflow) -> Iterator[str]:
    """What stands in the way, in words."""
    if not is_built(old):
        return
    just_ended = [state.handing_on.node] if state.handing_on and not state.steps else []
    for name in dict.fromkeys([*state.nodes_to_come, *just_ended, *sorted(state.open_loops)]):
        if name not in new.nodes or name not in old.nodes:
            continue
        (was_before, was_after), (is_before, is_after) = _around(old, name), _around(new, name)
        if was_before != is_before and (_has_namesake(old, name) or _has_namesake(new, name)):
            yield (
                f"the run is at {name!r}, but the steps before that have changed, so the name may "
                "now be another step's"
            )
        elif again := sorted((was_before - was_after) & is_after):
            yield f"the run is past {listed(again)}, which the new workflow has after {name!r}"
        elif missed := sorted((is_before - is_after) & was_after):
            yield f"{listed(missed)} is still to come, and the new workflow has it before {name!r}"


def _around(workflow: Workflow, name: NodeName) -> tuple[set[str], set[str]]:
    """The steps before that node, and the rest.

    The builder lists its nodes in the order in which they run. The connections would not do: in a
    loop each node comes both before and after the others, and the arms of a join do neither.
    """
    nodes = [node for node in workflow.nodes.values() if node.name != SCHEDULE_NODE]
    at = next((index for index, node in enumerate(nodes) if node.name == name), 0)
    return _steps_in(nodes[:at]), _steps_in(nodes[at:])


def _steps_in(nodes: list[Node]) -> set[str]:
    within = (SideBySide(node).needs() for node in nodes if node.type == SIDE_BY_SIDE)
    return {node.name for node in nodes} | {need.name for needs in within for need in needs}


def _has_namesake(workflow: Workflow, name: NodeName) -> bool:
    plain = _NUMBER.sub("", name)
    return any(other != name and _NUMBER.sub("", other) == plain for other in workflow.nodes)
