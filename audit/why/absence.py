"""Why no items came: walks against the connections to the nodes at which they stopped."""

from collections import deque
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ...engine import reasons as r
from ...engine.workflow import Connection, NodeName
from ...nodes.builtin.triggers import is_trigger
from ..phrases import inputs_named
from ..reasons import why_deferred, why_not_released
from ..story import Story, Visit
from .answer import Sentence, shortened, some_of, steps_named, stop, times
from .outputs import did, is_error_output, is_loop, loop_output, message, outlet

MAX_STOPS = 3


class Gap(Struct, frozen=True):
    """An input that got no items between two steps."""

    node: NodeName
    input: int
    after: int = 0
    before: int | None = None
    """None is now, when the stack and the waiting area can be looked at."""


class _Stop(Struct, frozen=True):
    """A connection along which nothing came, though not for want of its source being fed."""

    feed: Connection
    via: tuple[NodeName, ...]
    """The nodes between it and the gap, none of which ran."""


class Absence:
    """Tells of each cause once, however many gaps lead to it."""

    def __init__(self, story: Story, subject: NodeName) -> None:
        self._story = story
        self._subject = subject
        self._seen: set[Gap] = set()
        self._told: set[tuple[NodeName, str]] = set()
        self._has_strayed = False
        """From then on, "its" could be taken to mean another node than the subject."""
        self._opened: set[Gap] = set()
        self._stacked = {job.node for job in story.state.stack}
        self._fed_joins = story.fed_joins
        self.depends_on_run = False
        """A chain has ended at a node that would go on if the run did."""

    def explain(self, gaps: Sequence[Gap]) -> list[Sentence]:
        sentences: list[Sentence] = []
        pending: list[tuple[Gap, _Stop | None]] = [(gap, None) for gap in reversed(gaps)]
        while pending:
            gap, stopped = pending.pop()
            if stopped is not None:
                phrase, step, deeper = self._cause(gap, stopped.feed)
                is_new = (cause := (stopped.feed.source, phrase)) not in self._told
                self._told.add(cause)
                sentences.append(self._sentence(gap, stopped, phrase if is_new else None, step))
                pending += [(each, None) for each in reversed(deeper) if is_new]
            elif gap not in self._seen and gap.node in self._story.workflow.nodes:
                self._seen.add(gap)
                if not self._feeds(gap):
                    sentences.append(Sentence(f"{self._named(gap)} is not connected.", gap.node))
                sentences += self._unequal(gap)
                pending += [(gap, each) for each in reversed(self._stops(gap)[:MAX_STOPS])]
        return shortened(sentences)

    def _feeds(self, gap: Gap) -> list[Connection]:
        inputs = self._story.workflow.incoming[gap.node]
        return inputs[gap.input] if gap.input < len(inputs) else []

    def _stops(self, gap: Gap) -> list[_Stop]:
        """The nearest first. Nodes that nothing leads to count only if there is no other cause."""
        incoming = self._story.workflow.incoming
        stops: dict[NodeName, _Stop] = {}
        sources: list[_Stop] = []
        passed = {gap.node}
        queue = deque(_Stop(feed, ()) for feed in self._feeds(gap))
        while queue:
            reached = queue.popleft()
            name = reached.feed.source
            if self._visit(gap, name) or (name != gap.node and self._is_stuck(gap, name)):
                stops.setdefault(name, reached)
            elif name not in passed:
                passed.add(name)
                feeds = [feed for feeds in incoming[name] for feed in feeds]
                queue.extend(_Stop(feed, (name, *reached.via)) for feed in feeds)
                if not feeds:
                    sources.append(reached)
        if stops or gap.after:
            return list(stops.values())
        return sources or [_Stop(feed, ()) for feed in self._feeds(gap)[:1]]

    def _visit(self, gap: Gap, name: NodeName) -> Visit | None:
        visit = self._story.last_visit(name, gap.before)
        return visit if visit and visit.step > gap.after else None

    def _is_stuck(self, gap: Gap, name: NodeName) -> bool:
        is_pending = name in self._stacked or name in self._fed_joins
        return (gap.before is None and is_pending) or self._drop(gap, name) is not None

    def _drop(self, gap: Gap, name: NodeName) -> int | None:
        steps = (step for step in reversed(self._story.dropped[name]) if step >= gap.after)
        return next((step for step in steps if gap.before is None or step < gap.before), None)

    def _named(self, gap: Gap) -> str:
        workflow = self._story.workflow
        is_one_of_many = workflow.is_join(gap.node) or workflow.nodes[gap.node].ports.inputs > 1
        self._has_strayed |= gap.node != self._subject
        if not self._has_strayed:
            return f"Its input {gap.input + 1}" if is_one_of_many else "Its input"
        if is_one_of_many:
            return f"Input {gap.input + 1} of {gap.node}"
        return f"The input of {gap.node}"

    def _sentence(self, gap: Gap, stopped: _Stop, phrase: str | None, step: int | None) -> Sentence:
        """Without a phrase, the cause has been told already."""
        name, nodes = stopped.feed.source, self._story.workflow.nodes
        source = outlet(nodes[name], stopped.feed.output)
        via = f", by way of {some_of(stopped.via)}," if stopped.via else ""
        if is_loop(nodes[gap.node]) and gap.after:
            opening = f"Nothing came back to {gap.node}{via} from {source}"
            self._has_strayed = True
        else:
            also = " also" if gap in self._opened else ""
            opening = f"{self._named(gap)}{also} comes{via} from {source}"
            self._opened.add(gap)
        if phrase is None:
            return Sentence(f"{opening}, as above.", name, step)
        link = ", which" if source == name else f"; {name}"
        return Sentence(stop(f"{opening}{link} {phrase}"), name, step)

    def _cause(self, gap: Gap, feed: Connection) -> tuple[str, int | None, list[Gap]]:
        """What the feed's source did, at which step, and the gaps that lie behind that."""
        story, name = self._story, feed.source
        if gap.before is None and name in self._stacked:
            self.depends_on_run = True
            is_past = story.state.finished is not None
            phrase = "was still on the stack when the run ended" if is_past else "is on the stack"
            if reason := story.state.deferred.get(name):
                phrase += f", held back because {why_deferred(name, reason, is_past=is_past)}"
            return phrase, None, []
        if gap.before is None and name in self._fed_joins:
            phrase, gaps = self.still_waiting(name)
            return phrase, None, gaps
        if visit := self._visit(gap, name):
            phrase, gaps = self._withheld(gap, visit, feed)
            return phrase, visit.last_step, gaps
        if (step := self._drop(gap, name)) is not None:
            phrase, gaps = self.dropped(name, step)
            return phrase, None, gaps
        node = story.workflow.nodes[name]
        start = story.state.start.node
        if is_trigger(node):
            return f"is another trigger: this run began at {start}", None, []
        if story.workflow.parents(name):
            return f"is in a loop to which no path leads from {start}", None, []
        return "has nothing connected to its input", None, []

    def _withheld(self, gap: Gap, visit: Visit, feed: Connection) -> tuple[str, list[Gap]]:
        story, node = self._story, visit.node
        phrase = did(story, visit, f" at step {visit.last_step}")
        if visit.skipped:
            return phrase, self.gaps_of(visit)
        if visit.task is None or visit.stopped_run:
            self.depends_on_run |= visit.task is None
            return phrase, []
        if visit.name == story.state.start.until:
            return f"is where the run was to stop (step {visit.last_step})", []
        if visit.count(feed.output):
            return f"{phrase}{self._went_elsewhere(visit, feed)}", []
        if visit.task.error:
            how = f"failed at step {visit.last_step}, and passed its input on by its first output"
            return f"{how}: {message(story, visit.task.error)}", []
        if is_error_output(node, feed.output):
            return f"had no failed item at step {visit.last_step}", []
        if is_loop(node) and visit.count(loop_output(node)):
            waits = f"{phrase}, and is done only when items come back after its last batch"
            is_overtaken = gap.after == visit.step - 1 > 0  # the gap closed before the round did
            return waits, [] if is_overtaken else [Gap(visit.name, 0, visit.step, gap.before)]
        if is_loop(node) and feed.output == loop_output(node) and visit.handling == "run":
            return f"had no batch left to hand out, and {phrase}", []
        if gaps := self.gaps_of(visit):
            return f"had nothing at {inputs_named([g.input for g in gaps])}, and {phrase}", gaps
        return phrase, []

    def _went_elsewhere(self, visit: Visit, feed: Connection) -> str:
        if feed not in visit.workflow.outgoing[feed.source]:
            return ", before the workflow had that connection"
        state = self._story.state
        is_routed = state.routed >= len(visit.workflow.outgoing[feed.source])
        if state.handing_on and state.handing_on.step == visit.last_step and not is_routed:
            self.depends_on_run = True
            return ", and the run came no further"
        return f", but for another run of {feed.target}"

    def gaps_of(self, visit: Visit) -> list[Gap]:
        """The inputs that brought it no items."""
        if isinstance(visit.skipped, r.OutsideUntil):
            return []
        empty = [index for index, fed in enumerate(visit.inputs) if not fed.items.count]
        if isinstance(visit.skipped, r.NoInput):
            empty = [0]
        elif isinstance(visit.skipped, r.InputsNotReady):
            empty = range(visit.skipped.given, visit.skipped.connected)
        if len(visit.workflow.incoming[visit.name]) < 2:
            return []
        return [Gap(visit.name, index, self._since(visit, index), visit.step) for index in empty]

    def _since(self, visit: Visit, index: int) -> int:
        """From just before the step that fed the input, or else the last one that ever did."""
        source = visit.inputs[index].source if index < len(visit.inputs) else None
        if source and (giver := self._story.giver(source)):
            return giver.step - 1
        return self._last_fed(visit.name, index, visit.step)

    def _last_fed(self, join: NodeName, index: int, before: int | None = None) -> int:
        return max(self._deliveries(join, index, before), default=0)

    def _deliveries(self, join: NodeName, index: int, before: int | None) -> Iterator[int]:
        for fed in self._story.arrivals[join, index]:
            giver = fed.source and self._story.giver(fed.source)
            if giver and fed.items.count and (before is None or giver.step < before):
                yield giver.step

    def still_waiting(self, join: NodeName) -> tuple[str, list[Gap]]:
        story = self._story
        slots, inputs = story.state.waiting.get(join), story.workflow.incoming[join]
        lacking = slots.lacking if slots else [True] * len(inputs)
        early = {each.input for each in story.state.next_inputs if each.node == join}
        missing = [index for index, lacks in enumerate(lacking) if lacks and index not in early]
        gaps = [Gap(join, index, self._last_fed(join, index)) for index in missing]
        finished, lacks = story.state.finished, inputs_named(missing) if missing else "its turn"
        if finished is None:
            self.depends_on_run = True
            return f"is waiting for {lacks}", gaps
        phrase = f"still waited for {lacks} when the run ended"
        if not isinstance(finished.reason, r.NothingLeft | r.LastNodeFailed):
            self.depends_on_run = True
            return phrase, gaps
        last = story.last_in_order
        assert last is not None
        if last.task is None or last.name == story.state.start.until:
            ended = "was skipped" if last.task is None else "was where the run was to stop"
            if isinstance(last.skipped, r.ReturnedNull):
                ended = "returned nothing"
            cause = (
                f"the last node to come up, {last.name} at step {last.last_step}, {ended}, "
                "and after such a node no join is released"
            )
        else:
            cause = _left_waiting(story.unreleased[join])
        return f"{phrase}: {cause}", gaps

    def dropped(self, join: NodeName, step: int) -> tuple[str, list[Gap]]:
        inputs = range(len(self._story.workflow.incoming[join]))
        gaps = [
            Gap(join, index, self._last_fed(join, index, step + 1), step + 1) for index in inputs
        ]
        return f"was dropped after step {step}, with no items at any input", gaps

    def _unequal(self, gap: Gap) -> list[Sentence]:
        """For a join's input that did get items, but less often than the join needed them."""
        steps = sorted(self._deliveries(gap.node, gap.input, gap.before))
        if not steps or steps[-1] != gap.after or not self._story.workflow.is_join(gap.node):
            return []
        text = (
            f"{self._named(gap)} got items only {times(len(steps))}, at {steps_named(steps)}, "
            f"and each delivery serves only one run of {gap.node}."
        )
        return [Sentence(text, self._story.steps[steps[-1] - 1].name, steps[-1])]


def _left_waiting(reason: r.DeferReason) -> str:
    if isinstance(reason, r.AncestorWaiting):
        return f"{reason.ancestor}, which leads to it, was waiting too"
    if isinstance(reason.required, tuple):
        return f"it cannot run without {inputs_named(reason.required)}"
    return why_not_released(reason)
