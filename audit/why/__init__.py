"""Why a node ran when it did, or did not run. It reads the log, and runs nothing."""

from collections.abc import Iterator

from ...engine.errors import Refusal
from ...engine.events import TaskRecorded
from ...engine.reasons import CodeChanged
from ...engine.workflow import NodeName
from ...runs.run import StoredRun
from ..python_steps import bodies_of
from ..story import Story, Visit
from ..sub_nodes import TOOL
from .answer import Explanation, NodeStatus, Sentence, steps_named, stop, times
from .attached import hosts_of, how_used
from .items import trace_item
from .python import why_several_requested
from .repeats import rounds_missed, why_several
from .reviews import how_reviewed
from .turn import causes_of, headline
from .unrun import is_pending, standing, still_pending, why_not

__all__ = ["Explanation", "Sentence", "why"]


def why(
    run: StoredRun,
    node: NodeName,
    step: int | None = None,
    item: int | None = None,
    output: int | None = None,
) -> Explanation:
    """`run` has not been folded yet.

    With `step`, it tells of the node's run at that step, or else of the node as things stood then.
    With `item`, it follows that item of the node's last run back to the trigger.
    """
    row = run.store.run(run.id)
    is_at_end = step is None or (row is not None and step >= row.summary.step)
    story = Story(run, None if is_at_end else step)
    if step and step <= len(story.steps) and story.steps[step - 1].name == node:
        story.see_to_its_end(visit := story.steps[step - 1])
        if visit.exception and visit.requested_by:  # to learn what became of that
            story.see_to_its_end(visit.requested_by)

    visits = _at_step(story, node, step) or story.visits[node]
    if not (visits or bodies_of(story.run.graph)):  # a body may request a step of any name
        story.workflow.node_named(node)

    if item is None:
        sentences = list(
            {each.text: each for each in _sentences(story, node, visits, step)}.values()
        )
    elif visits:
        sentences = trace_item(story, visits[-1], item, output)
    else:
        raise Refusal(f"node {node!r} has not run, so it has no items. Ask without --item")
    return Explanation(story.run.id, node, step, _verdict(story, node, visits), sentences)


def _at_step(story: Story, node: NodeName, step: int | None) -> list[Visit]:
    """The visit of that step, if it is the node's. The sweep that ends a run counts as the last."""
    return [visit for visit in story.steps[: step or 0][-1:] if visit.name == node]


def _verdict(story: Story, node: NodeName, visits: list[Visit]) -> NodeStatus:
    if not visits and (uses := story.uses.get(node)):
        return "ran" if any(each.is_sure for each in uses) else "unknown"
    if not visits:
        return "did not run" if story.state.finished else "not yet"
    last = visits[-1]
    if last.task:
        return "failed" if last.task.error or last.exception else "ran"
    if last.skipped:
        return "ran" if any(visit.task for visit in visits) else "skipped"
    if (open_step := story.open_step(last)) is None:
        return "abandoned"
    if result := open_step.result:
        return "failed" if isinstance(result, TaskRecorded) and result.error else "ran"
    return "abandoned" if story.state.finished else "under way"


def _sentences(
    story: Story, node: NodeName, visits: list[Visit], step: int | None
) -> Iterator[Sentence]:
    if not visits and (uses := story.uses.get(node)):
        yield from how_used(story, node, uses)
        return
    if not visits:
        takes_steps = all(each.kind == TOOL for each in hosts_of(story, node))
        never, done = ("did not run", "run") if takes_steps else ("was not used", "been used")
        so_far = f"has not {done}" if step is None else f"had not {done} by step {step}"
        yield Sentence(f"{node} {never if story.state.finished else so_far}.", node)
        yield from why_not(story, node)
        yield from how_reviewed(story, node)
        return

    last = visits[-1]
    if len(visits) == 1:
        yield headline(story, last)
        yield from causes_of(story, last)
    else:
        yield from _several(story, node, visits)
    yield from how_reviewed(story, node)
    if not last.has_ended or isinstance(story.state.held, CodeChanged):
        yield from standing(story, told={node, (last.requested_by or last).name})
    if not (last.requested or _at_step(story, node, step)):
        yield from rounds_missed(story, node)
        if is_pending(story, node):
            yield from still_pending(story, node)


def _several(story: Story, node: NodeName, visits: list[Visit]) -> Iterator[Sentence]:
    last = visits[-1]
    skipped = [visit.step for visit in visits if visit.skipped]
    verb = "came up" if skipped else "ran"
    steps = steps_named([visit.step for visit in visits])
    yield Sentence(stop(f"{node} {verb} {times(len(visits))}, at {steps}"), node, last.last_step)
    yield from why_several_requested(story, visits) if last.requested else why_several(story, node)

    odd = (each for each in reversed(visits) if _is_odd(each))
    held_back = (each for each in reversed(visits) if each.deferrals)
    first_request = visits[0] if last.requested else None
    if visit := next(odd, None) or next(held_back, None) or first_request:
        yield headline(story, visit)
        yield from causes_of(story, visit)


def _is_odd(visit: Visit) -> bool:
    return not visit.task or bool(visit.task.error or visit.exception or visit.released)
