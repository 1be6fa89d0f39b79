"""One run of a node: what fed it, why it came when it did, and what came of it."""

from collections.abc import Iterator

from msgspec import UNSET

from ...engine import reasons as r
from ...engine.data import Input
from ...engine.events import Reuse
from ...nodes.builtin.functions import is_built
from ..phrases import counted, inputs_named, listed
from ..python_steps import traceback_of, value_text
from ..reasons import why_ahead
from ..story import Story, Visit
from .absence import Absence
from .answer import Sentence, stop
from .loops import ignored_lists, list_ignored
from .outputs import did, outlet
from .parallel import beside_others
from .python import requests_of, why_requested
from .tries import course_of


def headline(story: Story, visit: Visit) -> Sentence:
    at = f" at step {visit.last_step}"
    is_plain = visit.handling not in ("disabled", "pinned") and not visit.exception
    if visit.task and not visit.task.error and is_plain:
        verb = "was reused" if visit.handling == "reused" else "ran"
        text = f"{visit.name} {verb}{at}, and {did(story, visit)}"
    else:
        text = f"{visit.name} {did(story, visit, at)}"
    traceback = traceback_of(story.run, visit.exception)
    return Sentence(stop(text), visit.name, visit.last_step, traceback or UNSET)


def causes_of(story: Story, visit: Visit) -> Iterator[Sentence]:
    own = [*_handling(story, visit), *course_of(story, visit)]
    yield from (Sentence(text, visit.name, visit.last_step) for text in own)
    if visit.requested:
        yield from why_requested(story, visit)
        return
    if visit.role == "body":
        yield from requests_of(story, visit)
    yield from feeding(story, visit)
    yield from beside_others(story, visit)
    yield from order(story, visit)
    absence = Absence(story, visit.name)
    yield from absence.explain(absence.gaps_of(visit))
    if visit in ignored_lists(story, visit.name):
        yield from list_ignored(story, [visit])


def _handling(story: Story, visit: Visit) -> Iterator[str]:
    step = story.open_step(visit)
    is_at_work = step is not None and step.result is None and (step.id or visit in story.open)
    if story.forked and visit.last_seq < story.forked[0] and not is_at_work:
        again = "" if visit.is_set_aside else ", and was not taken again"
        yield f"That step is a copy from run {story.forked[1].origin}{again}."
    if visit.handling == "reused" and (reuse := story.state.start.reuse):
        yield f"It is unchanged since run {reuse.run} and was fed the same, so that result stands."
    elif visit.task and visit.handling == "run" and (reuse := story.state.start.reuse):
        yield _not_reused(visit, reuse)
    if isinstance(visit.skipped, r.NoInput) and visit.items_in:
        yield "Execution order v0 needs items there, even when another input has some."
    if visit.task and visit.handling == "no input":
        yield "Its first input was empty, but Always Output Data makes it give one empty item."
    elif visit.task and visit.handling == "run" and visit.node.execute_once and visit.items_in > 1:
        yield "Execute Once is on, so it saw only the first item."
    if visit.task and _gave_stand_in(story, visit):
        yield "Its first output is one empty item, which Always Output Data gives in place of none."


def _not_reused(visit: Visit, reuse: Reuse) -> str:
    if visit.name in reuse.tasks:
        return f"It was not reused: run {reuse.run} has no result of it for this input."
    return (
        f"It was not reused: it has no good result in run {reuse.run}, has changed since, "
        "is the --stop-after node, or depends on such a node."
    )


def _gave_stand_in(story: Story, visit: Visit) -> bool:
    is_possible = visit.node.always_output_data and visit.handling == "run" and visit.count(0) == 1
    if not is_possible or story.run.payloads.is_erased:
        return False
    items = story.run.payloads.items
    was_given_one = any(item.json == {} for fed in visit.inputs for item in items(fed.items))
    return items(visit.outputs[0])[0].json == {} and not was_given_one


def items_from(story: Story, fed: Input) -> str:
    items = counted(fed.items.count, "item")
    if fed.source is None or (giver := story.giver(fed.source)) is None:
        return items
    if fed.items.count == 1 and is_built(story.run.graph):
        items = value_text(story.run, fed.items)
    return f"{items} from {outlet(giver.node, fed.source.output)} (step {giver.last_step})"


def given(story: Story, visit: Visit) -> str:
    if visit.requested:
        return value_text(story.run, visit.requested.input)
    if len(visit.inputs) == 1:
        return items_from(story, visit.inputs[0])
    return listed(
        [
            f"{items_from(story, fed) if fed.source else 'nothing'} at input {number}"
            for number, fed in enumerate(visit.inputs, 1)
        ]
    )


def feeding(story: Story, visit: Visit) -> Iterator[Sentence]:
    match reason := visit.enqueued.reason:
        case r.StartsRun():
            yield Sentence(_how_it_began(story), visit.name)
            return
        case r.AskedFor():
            text = f"{reason.by} asked for it at step {visit.fed_at}, for its item {reason.item}."
        case r.AncestorChased():
            text = (
                f"Nothing fed it: at step {visit.fed_at} {reason.join} began to wait for "
                f"{inputs_named([reason.input])}, and execution order v0 then starts the nodes "
                "that lead there, with one empty item."
            )
        case r.FromN8n():
            yield Sentence(f"In n8n, before the import, it got {given(story, visit)}.", visit.name)
            return
        case r.InputsNotReady():
            text = f"It had gone back on the stack at step {visit.fed_at}, for want of inputs."
        case _:
            text = f"It got {given(story, visit)}."
    yield Sentence(text, story.steps[visit.fed_at - 1].name, visit.fed_at)
    if visit.released:
        cause = f"after step {visit.fed_at} nothing else was left to run"
        if visit.released.is_early:
            cause = "none of the branches that were still under way could feed it"
        text = (
            f"It did not wait longer for {inputs_named(visit.released.missing)}, because {cause}."
        )
        yield Sentence(text, visit.name, visit.step or None)


def _how_it_began(story: Story) -> str:
    start = story.state.start
    if start.parent:
        return (
            f"The run began there, started by step {start.parent.step} of run {start.parent.run}."
        )
    how = "a schedule" if start.tick else {"cli": "the command line"}.get(start.mode)
    return f"The run began there, {f'started by {how}' if how else f'in {start.mode} mode'}."


def order(story: Story, visit: Visit) -> Iterator[Sentence]:
    """Why it came before or after the other nodes that the same step fed."""
    siblings = [each for each in story.fed_at[visit.fed_at] if _is_routed(each)]
    if visit not in siblings:
        return
    place = siblings.index(visit)
    earlier, later = siblings[:place], siblings[place + 1 :]
    if visit.enqueued.end == "back":
        yield from _in_v0(story, visit, later)
        return
    if later and later[0].name != visit.name:
        yield _behind(visit, later[0])
    if earlier and (sibling := earlier[-1]).name != visit.name:
        text = f"{_comes(visit)} before its sibling {sibling.name}"
        yield Sentence(
            f"{text}, because it {_ahead(visit, sibling)}.", sibling.name, sibling.step or None
        )


def _comes(visit: Visit) -> str:
    return "In n8n's order it comes" if visit.is_parallel else "It comes"


def _is_routed(visit: Visit) -> bool:
    return isinstance(visit.enqueued.reason, r.DepthFirst | r.BreadthFirst | r.JoinComplete)


def _ahead(first: Visit, second: Visit) -> str:
    return why_ahead(r.DepthFirst(first.position, second.name, second.position))


def _behind(visit: Visit, sibling: Visit) -> Sentence:
    branch = ""
    if visit.step > sibling.last_step + 1 > 1 and not visit.is_parallel:
        branch = f" and all that follows from it (steps {sibling.step} to {visit.step - 1})"
    elif sibling.step:
        branch = f" (step {sibling.step})"
    text = (
        f"{_comes(visit)} after its sibling {sibling.name}{branch}, "
        f"because {sibling.name} {_ahead(sibling, visit)}."
    )
    return Sentence(text, sibling.name, sibling.step or None)


def _in_v0(story: Story, visit: Visit, later: list[Visit]) -> Iterator[Sentence]:
    if visit.step > visit.fed_at + 1 and not visit.is_parallel:
        before = story.steps[visit.step - 2]
        text = (
            f"It comes after {before.name} (step {visit.step - 1}), "
            "because execution order v0 takes nodes in the order in which they were fed."
        )
        yield Sentence(text, before.name, visit.step - 1)
    elif visit.step and (sibling := next((e for e in later if e.name != visit.name), None)):
        text = (
            f"{_comes(visit)} before its sibling {sibling.name}, "
            "because execution order v0 takes connections in the order of the file."
        )
        yield Sentence(text, sibling.name, sibling.step or None)
