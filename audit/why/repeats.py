"""Why a node ran more than once, or less often than the nodes around it."""

from collections import Counter
from collections.abc import Iterator

from ...engine import reasons as r
from ...engine.data import Input
from ...engine.workflow import NodeName, Workflow, reachable
from ..phrases import listed
from ..story import Story, Visit
from .absence import Absence, Gap
from .answer import Sentence, some_of, steps_named, times
from .loops import body_of, hands_out, ignored_lists, list_ignored, loops_around
from .outputs import is_loop, outlet


def why_several(story: Story, name: NodeName) -> Iterator[Sentence]:
    """Goes up the nodes that ran once for each run of the one before, to the first that did not."""
    path = [name]
    while (feeder := _sole_feeder(story, path[-1])) and feeder not in path:
        path.append(feeder)
    root = path[-1]
    visits = story.visits[root]
    if len(path) > 1:
        via = f", by way of {some_of(path[-2:0:-1])}" if len(path) > 2 else ""
        count = times(len(visits))
        text = f"It runs each time that {root} gives it items{via}, and {root} ran {count}."
        yield Sentence(text, root, visits[-1].step)
    subject = "It" if root == name else root
    for text in _root_cause(story, visits, subject):
        yield Sentence(text, root, visits[-1].step)


def _sole_feeder(story: Story, name: NodeName) -> NodeName | None:
    visits = story.visits[name]
    sources = [fed.source for visit in visits for fed in visit.inputs]
    reasons = {type(visit.enqueued.reason) for visit in visits}
    is_plain = reasons <= {r.DepthFirst, r.BreadthFirst} and len(set(sources)) == len(sources)
    outputs = {(source.node, source.output) for source in sources if source}
    if not is_plain or len(outputs) != 1 or is_loop(visits[-1].node):
        return None
    return outputs.pop()[0]


def _root_cause(story: Story, visits: list[Visit], subject: str) -> Iterator[str]:
    last = visits[-1]
    reasons = [visit.enqueued.reason for visit in visits]
    if askers := Counter(each.by for each in reasons if isinstance(each, r.AskedFor)):
        asked = [f"{asker} {times(count)}" for asker, count in askers.items()]
        yield f"{subject} was asked for by {listed(asked)}."
    if chased := [v.step for v in visits if isinstance(v.enqueued.reason, r.AncestorChased)]:
        yield (
            f"{subject} was started with one empty item for {steps_named(chased)}: execution "
            "order v0 starts the nodes that lead to the missing input of a join."
        )
    if put_back := [v.step for v in visits if isinstance(v.skipped, r.InputsNotReady)]:
        yield f"{subject} went back on the stack at {steps_named(put_back)}, for want of inputs."

    if is_loop(last.node) and (batches := [each for each in visits if hands_out(each)]):
        yield from _loop(story, visits, len(batches), subject)
    elif len(last.inputs) > 1:
        yield from _join(story, visits, subject)
    elif not askers:
        yield from _connections(story, visits, subject)


def _loop(story: Story, visits: list[Visit], batches: int, subject: str) -> Iterator[str]:
    last = visits[-1]
    count = f"{batches:,} batch{'es' * (batches > 1)}"
    yield f"{subject} is a loop: it handed out {count}, and runs again whenever items reach it."
    body = {last.name, *body_of(last.workflow, last.name)}
    returns = [v for v in visits[1:] if (source := v.inputs[0].source) and source.node in body]
    if len(visits) - len(returns) > 1:
        steps = sorted({visit.step for visit in visits} - {visit.step for visit in returns})
        yield f"Items came from outside its loop {times(len(steps))}, for {steps_named(steps)}."
    if len(returns) > batches:
        yield (
            f"Items came back to it {times(len(returns))}, more often than it handed any out: "
            f"from {_told(_arrivals(story, returns))}."
        )


def _arrivals(story: Story, visits: list[Visit]) -> dict[str, list[Visit]]:
    unfed = r.AncestorChased | r.InputsNotReady
    return _by_outlet(
        story, [v.inputs[0] for v in visits if not isinstance(v.enqueued.reason, unfed)]
    )


def _by_outlet(story: Story, inputs: list[Input]) -> dict[str, list[Visit]]:
    """The runs of other nodes that gave those inputs, by the output from which they did."""
    arrivals: dict[str, list[Visit]] = {}
    for fed in inputs:
        if (source := fed.source) and (giver := story.giver(source)):
            arrivals.setdefault(outlet(giver.node, source.output), []).append(giver)
    return arrivals


def _told(arrivals: dict[str, list[Visit]]) -> str:
    steps = {name: sorted(each.last_step for each in givers) for name, givers in arrivals.items()}
    return some_of([f"{name} ({steps_named(each)})" for name, each in steps.items()])


def _connections(story: Story, visits: list[Visit], subject: str) -> Iterator[str]:
    last = visits[-1]
    arrivals = _arrivals(story, visits)
    ancestors = last.workflow.ancestors
    back = {
        name: givers
        for name, givers in arrivals.items()
        if last.name in ancestors(givers[0].name) and givers[0].step >= visits[0].step
    }
    if back:
        yield f"{subject} is in a loop: items came back to it from {_told(back)}."
    onward = {name: givers for name, givers in arrivals.items() if name not in back}
    if len(onward) > 1:
        yield f"{subject} runs once for each connection that brings items: from {_told(onward)}."
        yield "Connections into one input do not wait for each other, as the inputs of a Merge do."
    for name, givers in onward.items():
        if len(set(givers)) < len(givers):
            yield f"{subject} is connected more than once to {name}, and runs for each connection."


def _join(story: Story, visits: list[Visit], subject: str) -> Iterator[str]:
    yield f"{subject} pairs up what arrives at its inputs, and runs once for each pair or leftover."
    for index in range(len(visits[-1].inputs)):
        arrivals = _by_outlet(story, story.arrivals[visits[-1].name, index])
        if count := sum(map(len, arrivals.values())):
            yield f"Input {index + 1} was fed {times(count)}: by {_told(arrivals)}."
        else:
            yield f"Input {index + 1} was never fed."


def rounds_missed(story: Story, name: NodeName) -> Iterator[Sentence]:
    """For a node that did run: the passes of a loop around it in which it did not."""
    for loop in [name, *loops_around(story, name)]:
        if ignored := ignored_lists(story, loop):
            yield from list_ignored(story, ignored)
            return

    for loop in loops_around(story, name)[:1]:
        rounds = [visit for visit in story.visits[loop] if hands_out(visit)]
        way = _way(story.workflow, loop, name)
        ends = [(each, end) for each in rounds if (end := _dead_end(story, each, way, name))]
        if ends:
            first, end = ends[0]
            which = f"the round of {loop}"
            if len(ends) > 1:
                which = f"{len(ends):,} of the {len(rounds):,} rounds of {loop}, such as the one"
            text = f"Nothing reached {name} in {which} that began at step {first.step}."
            yield Sentence(text, loop, first.step)
            yield from Absence(story, name).explain([Gap(name, 0, end.step - 1, end.step + 1)])


def _way(workflow: Workflow, loop: NodeName, name: NodeName) -> set[NodeName]:
    """The node, and those between the loop and it."""
    before = reachable([name], lambda node: () if node == loop else workflow.parents(node))
    return before & set(body_of(workflow, loop))


def _dead_end(story: Story, round_: Visit, way: set[NodeName], name: NodeName) -> Visit | None:
    """Where a round's items stopped on their way to the node, if it is sure that none came."""
    workflow = story.workflow
    end, frontier = None, [round_]
    while frontier:
        visit = frontier.pop()
        may_park = any(map(workflow.is_join, way.intersection(workflow.children(visit.name))))
        if visit.name == name or may_park or not (visit.task or visit.skipped):
            return None
        fed = [each for each in story.fed_at[visit.last_step] if each.name in way]
        frontier += fed
        end = end if fed else visit
    return end
