"""Runs the node of one step, and says how that differs from the recorded step.

Nearly always the node does just what it did, and is run once. Otherwise the recorded version of
the node is run beside it, as `noise.py` explains.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Protocol

from msgspec import Struct, structs

from ...engine import outcomes
from ...engine.data import Batch, Input, Millis, Task
from ...engine.events import Handling
from ...engine.order.popping import main_input
from ...engine.step import Step
from ...engine.workflow import NodeName
from ...nodes.builtin.triggers import is_trigger
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import MisfitError, UnavailableError
from ...nodes.sdk.items import Item
from ...nodes.sdk.step_host import Asker
from ...nodes.sdk.values import Value
from ..drive.live_run import seed_of
from ..drive.results import NodeOutcome, outcome_of
from ..services import Services
from . import words
from .differences import Difference
from .exchanges import Exchange
from .host import Ask, RehearsalHost, Scene
from .n8n_results import as_n8n_keeps_it
from .noise import Noise, is_same
from .performance import Performance, outcome_with, plain_result, with_values
from .recording import Recording, Result, Try, Visit
from .script import Script
from .state import MaskingSealer, View

FAR_MS = 400 * 86_400_000 + 3_661_001
"""A clock that is moved so far has another year, month, day, hour, minute, second and so on."""
SHAKES, SHAKES_FOR_CHANCE = 4, 24
"""A node that has drawn from another seed than the run's is shaken more often, since a choice
between two ways may well come out the same several times."""


@dataclass
class Setting:
    """What the steps of one rehearsal share."""

    services: Services
    recording: Recording
    sealer: MaskingSealer
    pins: Mapping[NodeName, Batch]
    shared: dict[str, Value] = field(default_factory=dict[str, Value])
    """The shared state as far as it is known by now, for a step that the log does not have."""
    diverged: dict[str, Value] = field(default_factory=dict[str, Value])
    """What the rehearsal has stored there, where that is not what the run stored."""


class Place(Protocol):
    """A step of the rehearsal."""

    step: Step
    visit: Visit | None
    is_same_work: bool
    """An unchanged node is given what it was given, so it should do what it did."""
    is_origin: bool
    """What it gives differently is news, and does not just follow from an earlier difference."""
    reads_surroundings: bool
    now: Millis
    asker: Asker | None

    def view(self) -> View: ...

    def asking(self) -> Ask: ...

    def is_tried_again_after(self, outcome: NodeOutcome) -> bool: ...


class Verdict(Struct):
    outcome: NodeOutcome | None
    """None ends the branch."""
    differences: list[Difference] = []
    is_taken_from_log: bool = False
    is_past_the_log: bool = False
    ends_at: Millis = 0
    is_in_doubt: bool = False
    """It is taken from the log although it gave something else, and has lacked neither a
    credential nor the state that runs share."""


class Judge:
    """Of one try."""

    def __init__(self, setting: Setting, place: Place) -> None:
        self._setting, self._place = setting, place
        self._recording, self._payloads = setting.recording, setting.recording.payloads
        self._step, self._visit, self._node = place.step, place.visit, place.step.node
        self._try = self._recorded_try()
        self._recorded = self._visit and self._visit.result
        seen = self._recorded and self._recorded.notes.seen
        self._seen: dict[str, Value] = self._payloads.read_json(seen) if seen else {}

    async def verdict(self) -> Verdict:
        visit, place = self._visit, self._place
        if visit and (visit.handling in ("pinned", "reused") or self._is_the_input(visit)):
            return self._from_log()

        by_place = place.is_same_work and not (visit and visit.answers)
        new = await self._perform_new(Script(self._try.exchanges, by_place=by_place))
        if by_place and self._setting.diverged.keys() & new.host.shared.names_read:
            place.is_same_work = by_place = False
            new = await self._perform_new(Script(self._try.exchanges))
        if new.host.obstacle:
            return self._unrehearsed(new.host.obstacle)
        may_store_anew = not place.is_same_work and bool(new.host.shared.written or self._seen)
        if visit is None or visit.has_body or (self._reproduces(new) and not may_store_anew):
            return self._compared(new, None)

        baseline = new if by_place else await self._perform_old(visit)
        is_approximate = baseline.host.has_guessed or place.reads_surroundings or self._was_a_race
        if is_approximate and by_place and not visit.has_requests:
            probes = await self._shaken(visit, _Probes(new, new))
            if self._reproduces(new, probes):
                return self._compared(new, probes)
        if is_approximate and by_place:
            has_lacked = new.host.credentials.has_guessed or new.host.shared.names_read
            return structs.replace(self._from_log(), is_in_doubt=not has_lacked)
        if is_approximate and not baseline.resembles(self._expected(baseline)):
            return self._unrehearsed("needs something that is not in the log")
        if self._reproduces(baseline) and not may_store_anew:
            return self._compared(new, None)

        probes = _Probes(baseline, baseline if by_place else await self._perform_old(visit))
        probes.is_approximate = is_approximate
        if not is_approximate:
            await self._shaken(visit, probes)
        if new.host.unanswered and not by_place:
            new = await self._perform_new(Script(self._try.exchanges, noise=probes.of_requests))
        return self._compared(new, probes)

    # Running the node

    def _recorded_try(self) -> Try:
        """A try that the run did not make would send its failed calls again."""
        visit, number = self._visit, self._step.tries
        if visit is None or not visit.tries:
            return Try(self._place.now, self._step.draws)
        if number <= len(visit.tries):
            return visit.tries[number - 1]
        last = visit.tries[-1]
        kept = [x for x in last.exchanges if not x.finished or x.finished.result == "succeeded"]
        return structs.replace(last, exchanges=kept)

    @property
    def _was_a_race(self) -> bool:
        """What the node did depended on a crash, or on which of several calls failed first."""
        calls = [each.finished for each in self._try.exchanges if each.stored]
        has_failed = any(each is None or each.result != "succeeded" for each in calls)
        return (len(calls) > 1 and has_failed) or not (self._visit and self._visit.is_exact)

    def _is_the_input(self, visit: Visit) -> bool:
        return visit.number == 1 and is_trigger(self._place.view().workflow.nodes[self._node])

    async def _perform_new(self, script: Script) -> Performance:
        setting, place, job = self._setting, self._place, self._step.job
        view, seed = place.view(), seed_of(self._recording.identity.salt, *self._try.draws)
        seen = (self._seen if self._visit else setting.shared) | setting.diverged
        now, ask = self._try.began_at, place.asking()
        scene = Scene(view, self._visit, script, now, seed, seen, ask, place.asker, setting.pins)
        fed = job.inputs, main_input(view.workflow, job) or 0
        return await self._perform(
            scene, self._node, self._step.run_index, *fed, self._step.handling
        )

    async def _perform_old(
        self, visit: Visit, clock: Millis | None = None, other_seed: str = ""
    ) -> Performance:
        recording, start = self._recording, self._recording.start
        view = View(
            recording.identity.id,
            recording.identity.mode,
            visit.program,
            start.timezone,
            self._payloads,
            lambda node: recording.tasks_seen_by(visit, node),
            start.pinned,
            visit.memory,
            visit.labels,
        )
        seed = other_seed or seed_of(recording.identity.salt, *self._try.draws)
        script, ask = Script(self._try.exchanges, by_place=True), _recorded_answers(visit)
        now = self._try.began_at if clock is None else clock
        scene = Scene(view, visit, script, now, seed, self._seen, ask, visit.asker, {})
        if other_seed:
            scene.clock_pace = 1.5  # so that a node which times itself finds another span
        fed = visit.inputs, visit.main_input
        return await self._perform(scene, visit.node, visit.run_index, *fed, visit.handling)

    async def _perform(
        self,
        scene: Scene,
        node: NodeName,
        run_index: int,
        fed: tuple[Input, ...],
        main: int,
        handling: Handling,
    ) -> Performance:
        setting, view = self._setting, scene.view
        host = RehearsalHost(setting.services, self._recording, setting.sealer, scene)
        context, outcome = Context(host, view.workflow.nodes[node], run_index, fed, main), None
        try:
            if handling == "run" and view.program.problems([context.node]):
                host.obstacle = "is of a type that stepfold does not have here"
            else:
                outcome = await outcome_of(view.program, context, handling)
        except MisfitError as error:
            host.obstacle = f"does not fit the recorded data ({error.details})"
        except UnavailableError as error:
            host.obstacle = f"needs {error}"
        return Performance(host, None if host.is_stopped else outcome)

    async def _shaken(self, visit: Visit, probes: "_Probes") -> "_Probes":
        for clock, seed in self._shakes(visit, probes.baseline):
            if self._reproduces(probes.baseline, probes):
                break
            probes.shaken.append(await self._perform_old(visit, clock, seed))
        return probes

    def _shakes(self, visit: Visit, baseline: Performance) -> Iterator[tuple[Millis, str]]:
        began_at = self._try.began_at
        clocks = began_at + FAR_MS, max(visit.ended_at, began_at + 1), began_at - FAR_MS
        lacks_seed = baseline.host.has_drawn and not visit.has_requests
        for number in range(SHAKES_FOR_CHANCE if lacks_seed else SHAKES):
            clock = clocks[number] if number < len(clocks) else began_at + number * FAR_MS // 7
            yield clock, sha256(b"%d" % number).hexdigest()

    # Comparing

    def _expected(self, performance: Performance) -> Result | None:
        """The log has no result for a try after which another came."""
        outcome = performance.outcome
        is_retried = outcome and self._place.is_tried_again_after(outcome)
        return None if is_retried else self._recorded

    def _reproduces(self, performance: Performance, probes: "_Probes | None" = None) -> bool:
        """With probes, it may deviate by noise."""
        expected = self._expected(performance)
        if probes is None:
            return performance.makes_the_recorded_requests and (
                expected is None or performance.gives(expected)
            )
        requests = [each.request for each in self._try.exchanges]
        plain = expected and plain_result(self._payloads, expected)
        return is_same(probes.of_requests.steadied(requests, performance.requests), requests) and (
            not plain or is_same(probes.of_result.steadied(plain, performance.plain), plain)
        )

    def _compared(self, new: Performance, probes: "_Probes | None") -> Verdict:
        host, outcome = new.host, new.outcome
        found = [*self._in_requests(new, probes)]
        verdict = Verdict(outcome, found, is_past_the_log=host.is_past_the_log, ends_at=host.time)
        if outcome is None:
            verdict.outcome = self._pinned() if host.unanswered else None
        elif not self._place.is_tried_again_after(outcome):
            found += self._in_shared_state(new, probes)
            if new.result and self._recorded and not new.gives(self._recorded):
                verdict.outcome = self._in_result(new, new.result, self._recorded, probes, found)
        return verdict

    def _in_requests(self, new: Performance, probes: "_Probes | None") -> Iterator[Difference]:
        script, payloads, node = new.script, self._payloads, self._node
        if not (script.recorded or script.new):
            return
        requests = [each.request for each in script.recorded]
        made = probes.of_requests.steadied(requests, new.requests) if probes else new.requests
        left: list[Exchange] = []
        for at, recorded in enumerate(script.recorded):
            if is_same(made[at], recorded.request):
                continue
            if asked := script.repeated.get(at):
                yield words.request_changed(payloads, node, recorded, asked, made[at])
            else:
                left.append(recorded)
        answerless = new.host.unanswered[: None if self._visit and self._visit.has_body else 1]
        others = [each for each in script.new if each not in new.host.unanswered]
        yield from words.new_requests(payloads, node, [*answerless, *others], left, answerless)
        if left and new.is_complete and not script.new:
            yield words.requests_dropped(payloads, node, left)
        places = [*script.repeated]
        if self._visit and self._visit.has_body and places != sorted(places):
            yield words.requests_reordered(payloads, node, script.recorded, places)

    def _in_shared_state(self, new: Performance, probes: "_Probes | None") -> Iterator[Difference]:
        setting, written = self._setting, new.host.shared.written
        if not (written or self._seen or probes):
            return
        setting.shared |= self._seen | written
        setting.diverged |= {name: written[name] for name in written.keys() & setting.diverged}
        if self._visit and probes is None:
            return
        old, again = (each.host.shared.written for each in probes.runs) if probes else ({}, {})
        before, after = ({**self._seen, **each} for each in (old, written))
        after = Noise(before, self._seen | again, []).steadied(before, after)
        for name in sorted(before | after):
            if not is_same(before.get(name), after.get(name)):
                setting.diverged[name] = after.get(name)
                yield words.state_changed(self._node, name, before.get(name), after.get(name))

    def _in_result(
        self,
        new: Performance,
        result: Result,
        recorded: Result,
        probes: "_Probes | None",
        found: list[Difference],
    ) -> NodeOutcome:
        """Adds the differences to `found`, and gives the outcome without its noise."""
        then = plain_result(self._payloads, recorded)
        now = probes.of_result.steadied(then, new.plain) if probes else new.plain
        labels = recorded.notes.labels
        if self._visit and not self._visit.has_requests:
            node, labels = new.host.run.workflow.nodes[self._node], result.notes.labels
            now = as_n8n_keeps_it(node, then, now)
        if is_same(now, then):
            notes = structs.replace(result.notes, labels=labels)
            return outcome_with(self._node, structs.replace(recorded, notes=notes))
        workflow, is_origin = new.host.run.workflow, self._place.is_origin
        shown = self._payloads.secrets.mask([then, now])  # before a sentence cuts a secret in two
        found += words.result_changed(workflow, self._node, *shown, is_origin=is_origin)
        steadied = result if now is new.plain else with_values(self._payloads, result, now)
        return outcome_with(self._node, steadied)

    # Nodes that are not run

    def _from_log(self) -> Verdict:
        if self._recorded is None:
            return Verdict(None, is_past_the_log=True)
        self._setting.shared |= self._seen
        return Verdict(outcome_with(self._node, self._recorded), is_taken_from_log=True)

    def _unrehearsed(self, obstacle: str) -> Verdict:
        if self._place.is_same_work:
            return self._from_log()
        is_new = self._visit is None
        return Verdict(self._pinned(), [words.not_rehearsed(self._node, obstacle, is_new=is_new)])

    def _pinned(self) -> NodeOutcome | None:
        pin = self._setting.pins.get(self._node)
        return None if pin is None else outcomes.Returned(self._node, (pin,))


@dataclass
class _Probes:
    """The runs of the recorded version."""

    baseline: Performance
    again: Performance
    shaken: list[Performance] = field(default_factory=list[Performance])
    is_approximate: bool = False

    @property
    def runs(self) -> tuple[Performance, Performance]:
        return self.baseline, self.again

    @property
    def of_requests(self) -> Noise:
        shaken = [each.requests for each in self.shaken]
        return Noise(self.baseline.requests, self.again.requests, shaken, self.is_approximate)

    @property
    def of_result(self) -> Noise:
        shaken = [each.plain for each in self.shaken]
        return Noise(self.baseline.plain, self.again.plain, shaken, self.is_approximate)


def _recorded_answers(visit: Visit) -> Ask:
    answers = defaultdict[tuple[NodeName, int], deque[Task | None]](deque)
    for answer in visit.answers:
        answers[answer.question.node, answer.question.item].append(answer.task)

    async def ask(questions: Sequence[tuple[NodeName, int, Sequence[Item]]]) -> list[Task | None]:
        return [
            answers[node, item].popleft() if answers[node, item] else None
            for node, item, _ in questions
        ]

    return ask
