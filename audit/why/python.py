"""Why the steps of a Python workflow ran, and what became of their errors."""

from collections import Counter
from collections.abc import Iterator

from ...engine import events as e
from ...engine.workflow import NodeName
from ...nodes.builtin.functions.failures import IS_FINAL
from ..phrases import counted, listed
from ..python_steps import request_text
from ..story import Story, Visit
from .answer import MAX_LISTED, Sentence, some_of, steps_named, stop, times
from .outputs import did, message


def why_requested(story: Story, visit: Visit) -> Iterator[Sentence]:
    asked, body = visit.requested, visit.requested_by
    assert asked is not None
    assert body is not None
    text = f"{body.name} requested {request_text(story.run, asked)}"
    if asked.repeats:
        why = "which had been left without an answer that it could use"
        yield Sentence(f"{text} again, for step {asked.repeats}, {why}.", visit.name, asked.repeats)
    elif asked.after:
        yield _after(story, text, body.answers[asked.after - 1])
    else:
        yield Sentence(f"{text} as it began.", body.name, body.step)
    if visit.abandoned_after:
        last = body.answers[visit.abandoned_after - 1]
        yield _after(story, f"{body.name} stopped waiting for it", last)
    if visit.task and visit.task.error:
        yield Sentence(_fate_of_error(visit, body), body.name, body.step)


def _after(story: Story, text: str, answer: Visit | e.CancelRequested) -> Sentence:
    if isinstance(answer, e.CancelRequested):
        return Sentence(f"{text}, after {answer.by} had canceled the run.")
    cause = f"{answer.name} {did(story, answer, f' at step {answer.step}')}"
    return Sentence(stop(f"{text}, after {cause}"), answer.name, answer.step)


def _fate_of_error(visit: Visit, body: Visit) -> str:
    if visit.is_set_aside:
        return f"A retry or a fork has set the error aside, so {body.name} no longer hears of it."
    if visit.request in body.causes:
        return f"The error was raised in {body.name}, which ended with it."
    if body.task or any(each.step > visit.ended_after for each in body.requests[-1:]):
        return f"The error went to {body.name}, which went on."
    return f"The error goes to {body.name}, which may catch it."


def why_several_requested(story: Story, visits: list[Visit]) -> Iterator[Sentence]:
    bodies = Counter(each.requested_by for each in visits)
    for body, count in list(bodies.items())[:MAX_LISTED]:
        if body:
            yield Sentence(f"{body.name} requested it {times(count)}.", body.name, body.step)
    by_ending: dict[str, list[int]] = {}
    for visit in visits:
        by_ending.setdefault(_ending(story, visit), []).append(visit.step)
    shares = [f"{len(steps):,} {word} ({steps_named(steps)})" for word, steps in by_ending.items()]
    alike = f"Each of those {next(iter(by_ending))}."
    yield Sentence(f"Of those, {listed(shares)}." if shares[1:] else alike)


def _ending(story: Story, visit: Visit) -> str:
    if visit.task is None:
        return "had not ended" if story.open_step(visit) else "ended without an answer"
    if visit.task.error:
        return "failed"
    return "got no signal" if visit.role == "signal" and not visit.count(0) else "succeeded"


def requests_of(story: Story, body: Visit) -> Iterator[Sentence]:
    """What the body itself has done."""
    if body.requests:
        yield Sentence(f"It requested {_tally(body.requests)}.", body.name)
    if failed := [each for each in body.requests if each.task and each.task.error]:
        causes = set(body.causes)
        ending = [each for each in failed if each.request in causes and not each.is_set_aside]
        last = ending[0] if ending else failed[-1]
        which = f"{len(failed):,} of them failed. The last time," if failed[1:] else "Of those,"
        which = "It ended because" if ending else which
        text = stop(f"{which} {last.name} {did(story, last, f' at step {last.step}')}")
        yield Sentence(text, last.name, last.step)
    if patches := [each.patch for each in body.events if isinstance(each, e.PatchTaken)]:
        yield Sentence(f"`flow.patched` was true for {some_of([*map(repr, patches)])}.", body.name)
    for answer in body.answers:
        if isinstance(answer, e.CancelRequested):
            yield Sentence(f"It got CancelledError, since {answer.by} canceled the run.", body.name)
    still_open = [each for each in body.requests if story.open_step(each)]
    for visit in still_open[:MAX_LISTED]:
        text = stop(f"{visit.name} {did(story, visit, f' at step {visit.step}')}")
        yield Sentence(text, visit.name, visit.step)


def why_not_requested(story: Story, bodies: list[NodeName]) -> Iterator[Sentence]:
    for name in bodies:
        if (body := story.last_visit(name)) is None:
            yield Sentence(f"Only code such as {name} can request it, and that has not run.", name)
            continue
        verb = "did not request" if body.has_ended or story.state.finished else "has not requested"
        others = [each for visit in story.visits[name] for each in visit.requests]
        only = f", only {_tally(others)}" if others else ", nor any other"
        yield Sentence(f"{name} {verb} a step of that name{only}.", name, body.step)


def _tally(visits: list[Visit]) -> str:
    counts = Counter(each.name for each in visits).most_common()
    named = [f"{name} {times(count)}" for name, count in counts[: 2 * MAX_LISTED]]
    rest = sum(count for _, count in counts[len(named) :])
    return listed([*named, counted(rest, "other step")] if rest else named)


def python_tries(story: Story, visit: Visit, failures: list[e.AttemptFailed]) -> Iterator[str]:
    """In the words of `@step`. `failures` are the tries after which another was due."""
    retry = visit.requested.retry if visit.requested else visit.node.retry
    count, allowed = len(failures), retry.tries if retry else 1
    if (error := visit.exception) is None:
        if failures:
            yield stop(f"Try {count} failed: {message(story, failures[-1].error)}")
            then = f", and try {count + 1} succeeded" if visit.task else ""
            yield f"It has `tries={allowed}`{then}."
    elif story.run.payloads.error(error).get("details", {}).get(IS_FINAL):
        yield f"It was tried {times(count + 1)}. That error is never retried: see `never_retry=`."
    elif allowed <= 1:
        yield "It was tried once, since it has no `tries=`. `@step(tries=3)` would allow three."
    else:
        yield f"It was tried {times(count + 1)}, and has `tries={allowed}`."
