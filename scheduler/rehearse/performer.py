"""Runs the node of one step, in its new or its recorded version, with the log for a world."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from msgspec import structs

from ...engine.data import Batch, Input, Millis, Task
from ...engine.events import Handling
from ...engine.order.popping import main_input
from ...engine.step import Step
from ...engine.workflow import NodeName
from ...nodes.sdk.context import Context
from ...nodes.sdk.errors import MisfitError, UnavailableError
from ...nodes.sdk.items import Item
from ...nodes.sdk.step_host import Asker
from ...nodes.sdk.values import Value
from ..drive.live_run import seed_of
from ..drive.results import NodeOutcome, outcome_of
from ..services import Services
from .host import Ask, RehearsalHost, Scene
from .noise import Noise
from .performance import Performance
from .recording import Recording, Try, Visit
from .script import Script
from .state import MaskingSealer, View

FAR_MS = 400 * 86_400_000 + 3_661_001
"""A clock that is moved so far has another year, month, day, hour, minute, second and so on."""
SKEW_MS = 1001
"""By so much may the clock of the process that ran n8n's code differ from that of n8n itself."""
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


@dataclass
class Place:
    """A step of the rehearsal."""

    step: Step
    visit: Visit | None
    view: Callable[[], View]
    asker: Asker | None
    now: Millis
    asking: Callable[["Place"], Ask]
    """Gives one entry into the node its way to ask for other nodes."""
    is_tried_again_after: Callable[[NodeOutcome], bool]
    is_same_work: bool = False
    """An unchanged node is given what it was given, so it should do what it did."""
    is_origin: bool = True
    """What it gives differently is news, and does not just follow from an earlier difference."""
    reads_surroundings: bool = False
    is_cut_off: bool = False
    """The branch of a node that it has asked for has ended, so its own does too."""


class Performer:
    """Of one try."""

    def __init__(self, setting: Setting, place: Place) -> None:
        self._setting, self._place = setting, place
        self._recording, self._payloads = setting.recording, setting.recording.payloads
        self._step, self._visit, self._node = place.step, place.visit, place.step.node
        self.recorded_try = self._recorded_try()
        seen = self._visit and self._visit.result and self._visit.result.notes.seen
        self.seen: dict[str, Value] = self._payloads.read_json(seen) if seen else {}
        """What the recorded step read of the state that runs share."""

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

    async def new(self, *, by_place: bool = False, noise: Noise | None = None) -> Performance:
        setting, place, job = self._setting, self._place, self._step.job
        view, seed = place.view(), seed_of(self._recording.identity.salt, *self.recorded_try.draws)
        seen = (self.seen if self._visit else setting.shared) | setting.diverged
        script = Script(self.recorded_try.exchanges, by_place=by_place, noise=noise)
        now, ask = self.recorded_try.began_at, place.asking(place)
        scene = Scene(view, self._visit, script, now, seed, seen, ask, place.asker, setting.pins)
        fed = job.inputs, main_input(view.workflow, job) or 0
        return await self._perform(
            scene, self._node, self._step.run_index, *fed, self._step.handling
        )

    async def old(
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
        seed = other_seed or seed_of(recording.identity.salt, *self.recorded_try.draws)
        script, ask = Script(self.recorded_try.exchanges, by_place=True), _recorded_answers(visit)
        now = self.recorded_try.began_at if clock is None else clock
        scene = Scene(view, visit, script, now, seed, self.seen, ask, visit.asker, {})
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

    def shakes(self, visit: Visit, baseline: Performance) -> Iterator[tuple[Millis, str]]:
        began_at = self.recorded_try.began_at
        # What differs from n8n under every clock that it can have read is a real difference.
        far_ms = FAR_MS if visit.has_requests else visit.ended_at - began_at + SKEW_MS
        clocks = began_at + far_ms, max(visit.ended_at, began_at + 1), began_at - far_ms
        lacks_seed = baseline.host.has_drawn and not visit.has_requests
        for number in range(SHAKES_FOR_CHANCE if lacks_seed else SHAKES):
            clock = clocks[number] if number < len(clocks) else began_at + number % 7 * far_ms // 7
            yield clock, sha256(b"%d" % number).hexdigest()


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
