"""What only happens where branches run in parallel: a node starts early, or waits its turn."""

from collections.abc import Iterator

from ...engine import events as e
from ...engine import reasons as r
from ...engine.data import Input
from ...engine.workflow import NodeName
from ..output_names import items_fed
from ..phrases import duration, inputs_named
from ..reasons import why_deferred
from ..story import Story, Visit
from .answer import MAX_LISTED, Sentence, some_of


def beside_others(story: Story, visit: Visit) -> Iterator[Sentence]:
    """For a node that has been taken from the stack."""
    yield from _early_inputs(story, visit.name, visit.inputs, is_past=True)
    yield from _deferrals(visit.name, visit.deferrals, is_past=True)
    if visit.deferrals:
        yield _going_on(story, visit)
    if visit.beside:
        others = some_of([f"{each.name} (step {each.step})" for each in visit.beside])
        were = "were" if len(visit.beside) > 1 else "was"
        text = f"It began while {others} {were} still open, since branches may run in parallel."
        yield Sentence(text, visit.beside[0].name, visit.beside[0].step)
    if reason := visit.result_deferred:
        is_past = visit.has_ended or story.state.finished is not None
        verb = "had to wait" if is_past else "waits"
        why = why_deferred(visit.name, reason, is_past=is_past)
        yield Sentence(f"Its result {verb} to be recorded, because {why}.", _awaited(reason))


def still_deferred(story: Story, name: NodeName, deferrals: list[e.Entry]) -> Iterator[Sentence]:
    """For a node that is on the stack, or a join that has been fed."""
    is_past = story.state.finished is not None
    early = [each.fed for each in story.state.all_deferred_inputs if each.node == name]
    yield from _early_inputs(story, name, tuple(early), is_past=is_past)
    yield from _deferrals(name, deferrals[:-1], is_past=True)
    yield from _deferrals(name, deferrals[-1:], is_past=is_past or name not in story.state.deferred)


def _early_inputs(
    story: Story, name: NodeName, inputs: tuple[Input, ...], *, is_past: bool
) -> Iterator[Sentence]:
    for fed in dict.fromkeys(inputs[:MAX_LISTED]):
        if event := story.early_inputs.get((name, fed)):
            came = (
                f"The {items_fed(story.run, fed)} came to its {inputs_named([event.input])} early"
            )
            why = why_deferred(name, event.reason, is_past=is_past)
            verb = "had to wait" if is_past else "must wait"
            yield Sentence(f"{came}, and {verb}, because {why}.", event.reason.cause)


def _deferrals(name: NodeName, deferrals: list[e.Entry], *, is_past: bool) -> Iterator[Sentence]:
    for entry in deferrals[-MAX_LISTED:]:
        reason = _reason_in(entry)
        verb = "was" if is_past else "has been"
        when = f"from step {entry.step} on" if is_past else f"since step {entry.step}"
        why = why_deferred(name, reason, is_past=is_past)
        yield Sentence(f"It {verb} held back {when}, because {why}.", _awaited(reason))


def _going_on(story: Story, visit: Visit) -> Sentence:
    first, last = visit.deferrals[0], visit.deferrals[-1]
    text = f"It went on at step {visit.step}, after {duration(visit.began_at - first.at)}"
    reason = _reason_in(last)
    if (name := _awaited(reason)) is None:
        return Sentence(f"{text}, when there was room.", visit.name, visit.step)
    awaited = story.last_visit(name, visit.step)
    who = "another run of it" if name == visit.name else name
    if awaited and last.seq < awaited.last_seq < visit.first_seq:
        return Sentence(f"{text}, once {who} had ended (step {awaited.step}).", name, awaited.step)
    return Sentence(f"{text}, once {who} could no longer come first.", name)


def _reason_in(entry: e.Entry) -> r.TurnReason:
    assert isinstance(entry.event, e.NodeDeferred)
    return entry.event.reason


def _awaited(reason: r.TurnReason) -> NodeName | None:
    match reason:
        case r.NoRoom():
            return None
        case r.JoinMayBeFed() | r.AwaitsTurn():
            return reason.cause
        case _:
            return reason.node
