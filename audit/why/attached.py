"""A sub-node that has taken no step: a model or a memory that its root has used, or has not."""

from collections.abc import Iterator, Sequence

from ...engine import events as e
from ...engine.workflow import Connection, NodeName
from ..model_calls import turns_in
from ..phrases import counted
from ..reviews import is_review
from ..story import Story, Visit
from ..sub_nodes import TOOL, Use, maker_of
from .answer import MAX_LISTED, Sentence, some_of, steps_named
from .conversations import conversation_in


def hosts_of(story: Story, name: NodeName) -> list[Connection]:
    links = story.run.graph.connections
    return [each for each in links if each.source == name and each.kind != "main"]


def how_used(story: Story, name: NodeName, uses: Sequence[Use]) -> Iterator[Sentence]:
    sure = [each for each in uses if each.is_sure]
    told, last = sure or uses, (sure or uses)[-1]
    roots = some_of([*dict.fromkeys(each.root for each in told)])
    steps = steps_named([each.step for each in told])
    if not sure:
        yield Sentence(f"{name} may have been used by {roots}, at {steps}.", last.root, last.step)
        yield Sentence("It made no call that is known to be its own, and this log says no more.")
        return
    yield Sentence(f"{name} was used by {roots}, at {steps}.", last.root, last.step)
    events = [*_calls_by(story, name, [story.steps[each.step - 1] for each in told])]
    turns = [*turns_in(story.run.payloads, events)]
    texts = conversation_in(turns) if turns else _calls_counted(events)
    yield from (Sentence(text, name) for text in texts)
    yield Sentence("It takes no step of its own, and works within that of the node that uses it.")


def why_unused(story: Story, name: NodeName) -> Iterator[Sentence]:
    if story.workflow.nodes[name].disabled:
        yield Sentence("It is disabled.", name)
        return
    for link in hosts_of(story, name)[:MAX_LISTED]:
        host, visits = link.target, story.visits[link.target]
        if is_review(story.run.graph.nodes[host]):
            continue  # which asks for no tool itself
        steps = [each.step for each in visits or story.uses.get(host, ())]
        role = f"It is attached to {host} ({link.kind})"
        if link.kind == TOOL:
            role += ", and takes a step only when that asks for one"
        if not steps:
            is_sub_node = any(each.kind != TOOL for each in hosts_of(story, host))
            state = "has not been used" if is_sub_node else "has not run"
            yield Sentence(f"{role}; {host} {state}.", host)
        else:
            yield Sentence(f"{role}; {host} {_passed_over(story, link, steps)}.", host, steps[-1])
        if link.kind == TOOL and any(_calls_by(story, name, visits)):
            yield Sentence(f"{host} only had it list the tools that it offers.", host, steps[-1])
        if link.kind == "ai_languageModel" and link.input:
            yield Sentence(_as_fallback(story, host), host)


def _passed_over(story: Story, link: Connection, steps: list[int]) -> str:
    visits, at = story.visits[link.target], steps_named(steps)
    if visits and not any(each.handling == "run" for each in visits):
        how = {"no input": "had no input", "reused": "was reused"}.get(visits[-1].handling)
        return f"{how or f'was {visits[-1].handling}'} at {at}, and so used nothing"
    verb = "did not" if link.kind == TOOL else "did not use it"
    if visits and not visits[-1].has_ended and not story.state.finished:
        verb = "has not so far" if link.kind == TOOL else "has not used it so far"
    return f"{verb} at {at}"


def _as_fallback(story: Story, host: NodeName) -> str:
    if story.workflow.nodes[host].parameters.get("needsFallback") or story.run.payloads.is_erased:
        return "It is the fallback model, which is asked only when the first model fails."
    return f"It is the fallback model, and Enable Fallback Model is off in {host}."


def _calls_by(story: Story, name: NodeName, visits: Sequence[Visit]) -> Iterator[e.Event]:
    """Their beginnings and their ends."""
    for visit in visits:
        makers: dict[e.CallId, NodeName | None] = {}
        for event in visit.events:
            if isinstance(event, e.CallStarted):
                makers[event.item, event.ordinal] = maker_of(story.run, event)
            elif not isinstance(event, e.CallFinished):
                continue
            if makers.get((event.item, event.ordinal)) == name:
                yield event


def _calls_counted(events: Sequence[e.Event]) -> Iterator[str]:
    started = sum(isinstance(each, e.CallStarted) for each in events)
    results = [each.result for each in events if isinstance(each, e.CallFinished)]
    failed, unanswered = len(results) - results.count("succeeded"), started - len(results)
    if started:
        remarks = [f", of which {failed:,} failed"] * bool(failed)
        remarks += [f", and has no reply to {unanswered:,}"] * bool(unanswered)
        yield f"It made {counted(started, 'call')}{''.join(remarks)}."
