"""A node that has not been taken from the stack, or has more to come."""

from collections.abc import Collection, Iterator

from ...engine import reasons as r
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers import is_trigger
from ..phrases import counted
from ..python_steps import bodies_of
from ..reasons import how_to_mend, why_finished
from ..story import Story
from ..unfinished import why_held
from .absence import Absence, Gap
from .answer import MAX_LISTED, Sentence, some_of, stop
from .attached import hosts_of, why_unused
from .outputs import did, message
from .parallel import still_deferred
from .python import why_not_requested
from .turn import given, order


def why_not(story: Story, name: NodeName) -> Iterator[Sentence]:
    workflow, start = story.workflow, story.state.start
    if (node := workflow.nodes.get(name)) is None:
        yield from why_not_requested(story, bodies_of(story.run.graph))
        yield from standing(story, told=())
        return
    if is_pending(story, name):
        yield from still_pending(story, name)
    elif hosts_of(story, name):
        yield from why_unused(story, name)
    elif is_trigger(node) and not workflow.parents(name):
        yield Sentence(f"It is a trigger, and this run began at {start.node}.", start.node)
    elif not workflow.parents(name):
        yield Sentence("Nothing is connected to its input.", name)
    elif start.until not in (None, name) and name not in workflow.ancestors(start.until):
        text = f"The run was to stop at {start.until}, and takes only the nodes that lead there."
        yield Sentence(text, start.until)
    else:
        absence = Absence(story, name)
        if drops := story.dropped[name]:
            phrase, gaps = absence.dropped(name, drops[-1])
            yield Sentence(f"It {phrase}.", name)
        else:
            gaps = [
                Gap(name, index) for index, feeds in enumerate(workflow.incoming[name]) if feeds
            ]
        yield from _with_standing(story, absence, gaps)


def is_pending(story: Story, name: NodeName) -> bool:
    stacked = (job.node for job in story.state.stack if not job.continues)
    return name in story.fed_joins or name in stacked


def still_pending(story: Story, name: NodeName) -> Iterator[Sentence]:
    subject = "Another run of it" if story.visits[name] else "It"
    stack = story.stack
    if visit := next((each for each in stack if each.name == name and not each.step), None):
        ahead = [each.name for each in stack[: stack.index(visit)]]
        place = f"on the stack, behind {some_of(ahead)}" if ahead else "next on the stack"
        verb = "was" if story.state.finished else "is"
        text = f"{subject} {verb} {place}, with {given(story, visit)}."
        yield Sentence(text, name, visit.fed_at or None)
        yield from still_deferred(story, name, visit.deferrals)
        if not story.visits[name]:
            yield from order(story, visit)
        yield from standing(story, told={name})
    else:
        absence = Absence(story, name)
        phrase, gaps = absence.still_waiting(name)
        yield Sentence(f"{subject} {phrase}.", name)
        yield from still_deferred(story, name, story.join_deferrals[name])
        yield from _with_standing(story, absence, gaps)


def _with_standing(story: Story, absence: Absence, gaps: list[Gap]) -> Iterator[Sentence]:
    chain = absence.explain(gaps)
    yield from chain
    if absence.depends_on_run:
        steps = {sentence.step for sentence in chain}
        yield from standing(
            story, told={each.name for each in story.open if each.last_step in steps}
        )


def standing(story: Story, told: Collection[NodeName]) -> Iterator[Sentence]:
    """Why the run has come no further. What the nodes in `told` are doing has been said."""
    state, open_now = story.state, story.open
    is_in_step = all(visit.last_step == state.pops for visit in open_now)
    when = f"at step {state.pops}" if is_in_step else f"after {counted(state.pops, 'step')}"
    step = open_now[0].last_step if open_now else state.pops or None
    if finished := state.finished:
        cause = why_finished(finished.reason)
        if isinstance(finished.reason, r.NodeFailed) and finished.error:
            if finished.reason.node in told:
                return
            cause += f": {message(story, finished.error)}"
        yield Sentence(stop(f"The run ended {when}, because {cause}"), state.node, step)
    elif state.held:
        text = f"The run is held {when}, because {why_held(story.run, state.held)}"
        yield Sentence(stop(text), state.node, step)
        if isinstance(state.held, r.CodeChanged):
            yield Sentence(f"{how_to_mend(state.held)}.")
    else:
        for visit in [each for each in open_now if each.name not in told][:MAX_LISTED]:
            where = f"The run is {when}" if is_in_step else f"Step {visit.last_step} is open"
            text = stop(f"{where}, where {visit.name} {did(story, visit)}")
            yield Sentence(text, visit.name, visit.last_step)
