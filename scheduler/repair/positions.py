"""Whether a run of a built workflow would be at the same place in another version of it.

The builder numbers steps that have the same name: "Sleep", "Sleep 2". So unlike in a file that
someone has drawn, a name can pass to another step when one is added or removed before it.
"""

import re
from collections.abc import Iterator

from ...audit.phrases import listed
from ...engine.state import RunState
from ...engine.workflow import NodeName, Workflow, reachable
from ...nodes.builtin.functions import SCHEDULE_NODE, is_built

_NUMBER = re.compile(r" \d+$")


def shifted(state: RunState, old: Workflow, new: Workflow) -> Iterator[str]:
    """What stands in the way, in words."""
    if not is_built(old):
        return
    just_ended = [state.handing_on.node] if state.handing_on and not state.steps else []
    for name in dict.fromkeys([*state.nodes_to_come, *just_ended, *sorted(state.open_loops)]):
        if name not in new.nodes or name not in old.nodes:
            continue
        was_before, is_before = _before(old, name), _before(new, name)
        if was_before != is_before and (_has_namesake(old, name) or _has_namesake(new, name)):
            yield (
                f"the run is at {name!r}, but the steps before that have changed, so the name may "
                "now be another step's"
            )
        elif again := sorted((was_before - _after(old, name)) & _after(new, name)):
            yield f"the run is past {listed(again)}, which the new workflow has after {name!r}"
        elif missed := sorted((is_before - _after(new, name)) & _after(old, name)):
            yield f"{listed(missed)} is still to come, and the new workflow has it before {name!r}"


def _before(workflow: Workflow, name: NodeName) -> set[NodeName]:
    return set(workflow.ancestors(name)) - {SCHEDULE_NODE}


def _after(workflow: Workflow, name: NodeName) -> set[NodeName]:
    return reachable(workflow.children(name), workflow.children)


def _has_namesake(workflow: Workflow, name: NodeName) -> bool:
    plain = _NUMBER.sub("", name)
    return any(other != name and _NUMBER.sub("", other) == plain for other in workflow.nodes)
