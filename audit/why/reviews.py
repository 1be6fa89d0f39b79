"""The part that human review has had in whether a tool ran."""

from collections import defaultdict
from collections.abc import Iterator

from ...engine.workflow import NodeName
from ...nodes.sdk.paths import get_field
from ..reviews import is_review, outcome_of
from ..story import Story, Visit
from .answer import Sentence, steps_named


def how_reviewed(story: Story, name: NodeName) -> Iterator[Sentence]:
    """For a review, and for a tool that is attached to one."""
    graph = story.run.graph
    for review in [name, *graph.roots(name)]:
        if not is_review(graph.nodes.get(review)):
            continue
        if review != name:
            yield Sentence(f"A call of it runs only once {review} has approved it.", review)
        steps = defaultdict[str, list[int]](list)
        for visit in story.visits[review]:
            if told := _told(story, visit):
                steps[told].append(visit.step)
        for told, each in steps.items():
            yield Sentence(f"At {steps_named(each)}, {told}.", review, each[-1])
        if review != name and not story.visits[review]:
            yield Sentence(f"{review} has not been asked about any call.", review)


def _told(story: Story, visit: Visit) -> str | None:
    """One review may stand before several tools, so the call is named."""
    payloads = story.run.payloads
    if payloads.is_erased:
        return None
    asked = (item.json for fed in visit.inputs for item in payloads.items(fed.items))
    tool = get_field(next(asked, None), "toolCall.name")
    call = f"a call of {tool}" if isinstance(tool, str) else "a call"
    if visit.task:
        return f"{call} was {outcome_of(payloads, visit.task)}"
    return f"{call} {'was left without' if story.state.finished else 'waits for'} an answer"
