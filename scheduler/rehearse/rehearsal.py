"""One workflow against one recorded run.

The rules choose each step as they would in a real run, one step at a time. Each is paired with the
recorded step of its node that was given the same items, or else with that node's next one.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from msgspec import structs

from ...audit.changes import ValueChange
from ...engine import events as e
from ...engine import outcomes
from ...engine.commands import RunAttempt, SetTimer
from ...engine.data import Batch, Input, Source, Task
from ...engine.decide import begin, decide
from ...engine.fold import fold
from ...engine.order.popping import main_input
from ...engine.state import RunState
from ...engine.step import Step
from ...engine.workflow import NodeName
from ...nodes.dates import Dates
from ...nodes.program import Program
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.items import Item
from ..drive.journal.asking import Questions, asker_of
from ..drive.journal.matching import Unclaimed
from ..drive.results import NodeOutcome
from .course import Course, in_setup
from .differences import Difference, Kind, Rehearsed
from .exchanges import plain_items
from .host import Ask
from .judging import Judge, Verdict
from .noise import is_same
from .performance import gives_nothing, outcome_with
from .performer import Place, Setting
from .recording import Visit
from .state import View
from .versions import Versions

STEPS_PER_TURN = 50

OnVerdict = Callable[[Step, Verdict], None]


class Rehearsal:
    def __init__(
        self,
        setting: Setting,
        program: Program,
        versions_of: Callable[[Program], Versions],
        *,
        keeps_to_the_log: bool = False,
        on_verdict: OnVerdict | None = None,
    ) -> None:
        """If it `keeps_to_the_log`, each node passes on its recorded result, whatever it gave. Each
        difference is then one of that node alone."""
        self._setting, self._recording = setting, setting.recording
        self._program, self._versions_of = program, versions_of
        self._workflow = structs.replace(program.workflow, max_parallel=1, timeout_ms=None)
        self._keeps_to_the_log, self._on_verdict = keeps_to_the_log, on_verdict
        self._timezone = program.workflow.timezone or self._recording.start.timezone
        self._state, self._now = RunState(), self._recording.identity.started_at
        self._dates = Dates()

        visits = defaultdict[NodeName, list[Visit]](list)
        for visit in self._recording.visits:
            visits[versions_of(visit.program).now_named(visit.node)].append(visit)
        self._unpaired = defaultdict[NodeName, Unclaimed[Visit]](lambda: Unclaimed(()))
        self._unpaired |= {name: Unclaimed(of_node) for name, of_node in visits.items()}
        self._places: dict[int, Place] = {}
        """By the number of the step."""
        self._course = Course(self._recording, program, visits)
        self._found: dict[tuple[Kind, NodeName | None], Difference] = {}
        self._tainted: set[NodeName] = set()
        """The nodes that may have given other items than they did."""
        self._taken_from_log: dict[NodeName, None] = {}
        self._is_past_the_log = False

    async def findings(self) -> Rehearsed:
        recording = self._recording
        if self._begin():
            await self._proceed()
            steps = [(place.step, place.visit) for place in self._places.values()]
            self._places.clear()  # they refer to this, which the garbage collector is slow to free
            told = {node for _, node in self._found}
            for difference in self._course.differences(steps, self._state.status, told):
                self._note(difference)
        mask = recording.payloads.secrets.mask
        found = [
            structs.replace(
                each, text=mask(each.text), changes=[_masked(mask, c) for c in each.changes]
            )
            for each in self._found.values()
        ]
        identity, taken = recording.identity, [*self._taken_from_log]
        return Rehearsed(
            identity.id, not found, found, identity.workflow, recording.is_cut_short, taken
        )

    # The steps

    def _begin(self) -> bool:
        start, visits = self._recording.start, self._recording.visits
        now_named = self._versions_of(visits[0].program).now_named if visits else str
        node, until = now_named(start.node), start.until and now_named(start.until)
        nodes = self._workflow.nodes
        if node not in nodes or (
            nodes[node].disabled and visits[:1] and visits[0].handling != "disabled"
        ):
            text = f"The run began at {start.node}, which the workflow no longer has"
            self._note(Difference("dropped", start.node, text))
            return False
        pinned = {now_named(name): batch for name, batch in start.pinned.items()}
        until = until if until in nodes else None
        self._fold(begin(structs.replace(start, node=node, until=until, pinned=pinned, reuse=None)))
        return True

    def _fold(self, events: Sequence[e.Event]) -> None:
        for event in events:
            fold(self._state, event, self._now)

    def _decide(self, outcome: outcomes.Outcome) -> None:
        self._fold(decide(self._workflow, self._state, outcome, self._now).events)

    async def _proceed(self, until: Step | None = None) -> None:
        """To the end, or until it is the turn of that step again, which has asked for others."""
        while not self._state.finished:
            ready = decide(self._workflow, self._state, outcomes.PROCEED, self._now)
            self._fold(ready.events)
            match ready.commands:
                case [RunAttempt(node)] if self._state.steps[node] is until:
                    return
                case [RunAttempt(node)]:
                    await self._attempt(self._state.steps[node])
                case [SetTimer(at)]:
                    self._now = at
                case others:
                    assert not others, "no step of a rehearsal waits, and one is open at a time"

    async def _attempt(self, step: Step) -> None:
        if step.number % STEPS_PER_TURN == 0:
            await asyncio.sleep(0)
        place = self._places.get(step.number) or self._paired(step)
        visit, is_pending = place.visit, step.node in self._recording.pending
        if visit is None and (
            self._is_past_the_log or (self._recording.is_cut_short and is_pending)
        ):
            verdict = Verdict(None, is_past_the_log=True)
        else:
            verdict = await Judge(self._setting, place).verdict()
        if place.is_cut_off:
            verdict = Verdict(None)
        if self._on_verdict:
            self._on_verdict(step, verdict)
        for difference in verdict.differences:
            self._note(difference)
        self._now = max(self._now, verdict.ends_at)
        self._is_past_the_log |= verdict.is_past_the_log

        outcome = verdict.outcome
        if visit and verdict.is_taken_from_log:
            self._course.cover_all_of(visit)
            if visit.number > 1 and visit.handling == "run":
                self._taken_from_log[step.node] = None
        elif visit and visit.result and verdict.differences and self._keeps_to_the_log:
            outcome = self._as_recorded(step, visit, outcome)
        if outcome is None:
            self._course.ended[step.last_number] = step.node
            outcome = outcomes.Returned(step.node, ())
        elif self._keeps_to_the_log and visit is None and gives_nothing(outcome):
            del self._places[step.number]  # n8n would have kept no task of it
        if not self._state.finished:
            self._decide(outcome)

    def _as_recorded(self, step: Step, visit: Visit, own: NodeOutcome | None) -> NodeOutcome:
        """A loop goes on with what it has kept itself."""
        assert visit.result is not None
        notes = e.NO_NOTES if own is None or isinstance(own, outcomes.Cancel) else own.notes
        return outcome_with(step.node, structs.replace(visit.result, notes=notes))

    def _paired(self, step: Step) -> Place:
        unpaired, inputs = self._unpaired[step.node], step.job.inputs
        key_of = _sources if self._keeps_to_the_log else _batches
        visit = unpaired.claim_by(lambda each: key_of(each.inputs), key_of(inputs))
        if visit is None and (ahead := unpaired.ahead()) and self._is_due(unpaired[ahead[0]]):
            visit = unpaired.claim(ahead[0])
        asker, would_retry = asker_of(self._state, step), partial(self._would_retry, step)
        place = Place(step, visit, self._view, asker, self._now, self._asking, would_retry)
        self._places[step.number] = place
        if visit is None:
            self._tainted.add(step.node)
            return place

        self._course.covered.add(visit)
        if self._keeps_to_the_log:
            self._fill_in(visit, step)
        versions, is_fed_alike = self._versions_of(visit.program), self._is_fed_alike(visit, inputs)
        is_unchanged = versions.is_unchanged(visit.node)
        reads_alike = not (self._tainted and self._tainted & versions.nodes_read(visit.node))
        is_alike = is_fed_alike and reads_alike
        is_same_zone = self._timezone == self._recording.start.timezone
        place.is_same_work = is_unchanged and is_alike and is_same_zone and not visit.has_body
        recalls_alike = step.node not in self._tainted  # a loop gives what its rounds have brought
        place.is_origin = (is_alike and recalls_alike) or not is_unchanged or not self._found
        place.reads_surroundings = versions.reads_surroundings(visit.node)
        if not is_alike:
            self._tainted.add(step.node)
        if not (is_unchanged and is_fed_alike):
            for difference in in_setup(step, visit, versions, is_fed_alike=is_fed_alike):
                self._note(difference)
        return place

    def _is_due(self, visit: Visit) -> bool:
        """n8n keeps no step that gave nothing, so its next one may be of a later round."""
        tasks, sources = self._state.tasks, filter(None, _sources(visit.inputs))
        return not self._keeps_to_the_log or all(
            each.run_index < len(tasks.get(each.node, ())) for each in sources
        )

    def _fill_in(self, visit: Visit, step: Step) -> None:
        """n8n does not keep these for each step. Without them the recorded version of a loop
        would give other items than the new one, and a real difference would pass for noise."""
        visit.handling, visit.main_input = step.handling, main_input(self._workflow, step.job) or 0
        visit.memory, visit.labels = self._state.memory.copy(), self._state.labels
        if _sources(visit.inputs) == _sources(step.job.inputs):
            # In v0, a node may be started without its source's items.
            visit.inputs = step.job.inputs

    def _is_fed_alike(self, visit: Visit, inputs: tuple[Input, ...]) -> bool:
        old, new = _batches(visit.inputs), _batches(inputs)
        if old == new or [each.count for each in old] != [each.count for each in new]:
            return old == new
        payloads = self._recording.payloads
        return all(
            is_same(plain_items(payloads, a), plain_items(payloads, b))
            for a, b in zip(old, new, strict=True)
        )

    # What a step's judge needs

    def _view(self) -> View:
        state, identity = self._state, self._recording.identity
        return View(
            identity.id,
            identity.mode,
            self._program,
            self._timezone,
            self._recording.payloads,
            lambda node: state.tasks.get(node, ()),
            state.pinned,
            state.memory,
            state.labels,
            self._dates,
        )

    def _asking(self, place: Place) -> Ask:
        async def step_aside(ask: outcomes.Ask) -> None:
            ended = len(self._course.ended)
            self._decide(ask)
            await self._proceed(until=place.step)
            place.is_cut_off |= len(self._course.ended) > ended or bool(self._state.finished)

        async def ask(
            questions: Sequence[tuple[NodeName, int, Sequence[Item]]],
        ) -> Sequence[Task | None]:
            answers = () if place.is_cut_off else await asked.ask(questions)
            if place.is_cut_off:
                raise NodeError("The rehearsal of this branch has ended")
            return answers

        asked = Questions(place.step, self._recording.payloads, step_aside)
        return ask

    def _would_retry(self, step: Step, outcome: NodeOutcome) -> bool:
        if self._workflow.nodes[step.node].retry is None or isinstance(outcome, outcomes.Cancel):
            return False
        outcome = structs.replace(outcome, step=step.node)
        events = decide(self._workflow, self._state, outcome, self._now).events
        return any(isinstance(event, e.AttemptFailed) for event in events)

    def _note(self, difference: Difference) -> None:
        key = difference.kind, difference.node
        if first := self._found.get(key):
            difference = structs.replace(first, count=first.count + 1)
        self._found[key] = difference
        if difference.node and not self._keeps_to_the_log:
            self._tainted.add(difference.node)


def _batches(inputs: Sequence[Input]) -> tuple[Batch, ...]:
    return tuple(map(attrgetter("items"), inputs))


def _sources(inputs: Sequence[Input]) -> tuple[Source | None, ...]:
    return tuple(each.source for each in inputs)


def _masked(mask: Callable[[object], object], change: ValueChange) -> ValueChange:
    return ValueChange(str(mask(change.path)), mask(change.a), mask(change.b))
