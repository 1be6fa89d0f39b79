"""Whether a run that is under way can go on under another version of its workflow."""

from .lifecycle import Phase
from .state import RunState
from .workflow import Workflow

_ASIDE = (Phase.ASKING, Phase.WAITING)


def misfits(state: RunState, old: Workflow, new: Workflow) -> list[str]:
    """What stands in the way, in words."""
    found: list[str] = []
    for name in dict.fromkeys(state.nodes_to_come):
        if name not in new.nodes:
            found.append(f"node {name!r} is pending, and the new workflow has none of that name")

    for name, slots in state.waiting.items():
        if name in new.nodes and len(new.incoming[name]) != len(slots.lacking):
            found.append(
                f"node {name!r} has items waiting for {len(slots.lacking)} inputs, "
                f"and the new workflow connects {len(new.incoming[name])}"
            )

    for each in state.all_deferred_inputs:
        if each.node in new.nodes and len(new.incoming[each.node]) != len(old.incoming[each.node]):
            found.append(f"items are on their way to node {each.node!r}, whose inputs have changed")

    # A node that has waited or asked is entered again, and must do the same to hear the answer.
    begun = (step for step in state.steps.values() if step.suspended or step.phase in _ASIDE)
    for name in dict.fromkeys([*(step.node for step in begun), *sorted(state.open_loops)]):
        before, after = old.nodes.get(name), new.nodes.get(name)
        if before and after and before.type != after.type:
            found.append(f"node {name!r} has begun as {before.type}, and is now {after.type}")
    if state.start.until is not None and state.start.until not in new.nodes:
        found.append(f"the run is to stop at {state.start.until!r}, which the new workflow lacks")
    return found


def misfits_for_move(state: RunState, old: Workflow, new: Workflow) -> list[str]:
    is_still = state.is_resting or (state.held and state.active)
    if state.pops and not is_still:
        return ["it is not waiting at a node"]
    return misfits(state, old, new)
