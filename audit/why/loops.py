"""Loop Over Items, and its best-known surprise: it goes through a list only once in a run."""

from collections.abc import Set

from ...engine.workflow import NodeName, Workflow, reachable
from ..phrases import counted
from ..story import Story, Visit
from .answer import Sentence, times
from .outputs import is_loop, loop_output


def body_of(workflow: Workflow, loop: NodeName) -> Set[NodeName]:
    """The nodes to which it hands its batches, and all that follow them."""
    output = loop_output(workflow.nodes[loop])
    first = (each.target for each in workflow.outgoing[loop] if each.output == output)
    return reachable(first, lambda node: () if node == loop else workflow.children(node)) - {loop}


def hands_out(visit: Visit) -> bool:
    return visit.count(loop_output(visit.node)) > 0


def ignored_lists(story: Story, loop: NodeName) -> list[Visit]:
    """The times that items came from outside its loop, and it began no new list with them."""
    node = story.workflow.nodes.get(loop)
    if node is None or not is_loop(node):
        return []
    body = {loop, *body_of(story.workflow, loop)}
    visits = [each for each in story.visits[loop] if each.handling in ("run", "reused")]
    return [
        visit
        for visit in visits[1:]
        if (source := visit.inputs[0].source) and source.node not in body
        if _has_ended_well(visit) and not hands_out(visit)
    ]


def _has_ended_well(visit: Visit) -> bool:
    return visit.skipped is not None or (visit.task is not None and visit.task.error is None)


def list_ignored(story: Story, ignored: list[Visit]) -> list[Sentence]:
    visit = ignored[0]
    loop, fed = visit.name, visit.inputs[0]
    assert fed.source is not None
    rounds = (each for each in story.visits[loop] if each.step < visit.step and hands_out(each))
    last = max((each.step for each in rounds), default=story.visits[loop][0].step)
    again = f", and {times(len(ignored) - 1)} more" if len(ignored) > 1 else ""
    skipped = (
        f"{loop} skipped its loop at step {visit.step}{again}: it had handed out the last of its "
        f"list at step {last}, and took the {counted(fed.items.count, 'new item')} from "
        f"{fed.source.node} for {'one' if fed.items.count == 1 else 'ones'} coming back."
    )
    remedy = f"{loop} begins a new list only when its Reset option is true."
    return [Sentence(skipped, loop, visit.step), Sentence(remedy, loop)]


def loops_around(story: Story, node: NodeName) -> list[NodeName]:
    """The loops whose batches reach it, the innermost first."""
    workflow = story.workflow
    if node not in workflow.nodes:
        return []
    loops = (each for each in workflow.ancestors(node) if is_loop(workflow.nodes[each]))
    bodies = {loop: body_of(workflow, loop) for loop in loops if story.visits[loop]}
    around = [loop for loop, body in bodies.items() if node in body]
    return sorted(around, key=lambda loop: (len(bodies[loop]), loop))
