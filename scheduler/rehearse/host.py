"""The `Host` of a rehearsed node. A recorded step answers it, and it reaches nothing else."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Literal, NoReturn
from weakref import proxy

from ...engine import events as e
from ...engine.data import Batch, Millis, Task
from ...engine.workflow import NodeName
from ...nodes.sdk.call_policy import Asked, Reply, Request
from ...nodes.sdk.errors import NodeError
from ...nodes.sdk.host import History, Host
from ...nodes.sdk.items import Item, Outputs
from ...nodes.sdk.step_host import Asker, Callee, ChildRequest, WaitResult
from ...nodes.sdk.values import Value
from ..drive.children import KIND as CHILD
from ..drive.children import outputs_of
from ..drive.journal.calls import reply_in
from ..drive.journal.requests import checked_deadline
from ..services import Services
from ..shared.state import VARIABLES, SharedState
from ..vault.credentials import AttemptCredentials
from .body import RehearsedBody
from .exchanges import Exchange, deadline_against, of_reply, of_stored, of_wait
from .recording import Recording, Visit
from .script import Script, any_request
from .state import MaskingSealer, RecordedState, UnchangingCredentials, View

if TYPE_CHECKING:
    from ...nodes.sdk.functions import Rate

STILL = 1e-11
"""The pace of the clock. Its first millisecond takes 300,000 readings, and a second ten million."""

Ask = Callable[[Sequence[tuple[NodeName, int, Sequence[Item]]]], Awaitable[Sequence[Task | None]]]


@dataclass
class Scene:
    """The circumstances of one entry into a node."""

    view: View
    visit: Visit | None
    script: Script
    now: Millis
    seed: str
    seen: Mapping[str, Value]
    ask: Ask
    asker: Asker | None
    pins: Mapping[NodeName, Batch]
    """What the user gives for requests that the log cannot answer."""
    clock_pace: float = STILL


class RehearsalHost(Host):
    """It is its own `StepHost` too."""

    run: View
    has_waited = False
    tries = 1

    def __init__(
        self, services: Services, recording: Recording, sealer: MaskingSealer, scene: Scene
    ) -> None:
        self._services, self._sealer, self._scene = services, sealer, scene
        self.recording, self.visit, self.script = recording, scene.visit, scene.script
        self.run = scene.view  # pyright: ignore[reportIncompatibleVariableOverride]
        self._payloads = recording.payloads
        self.permissions, self.resources = services.permissions, services.resources
        self.secrets, self.clock_pace = sealer.secrets, scene.clock_pace
        self.asker, self.time = scene.asker, scene.now
        own = AttemptCredentials(services.vault, services.turns, self.secrets)
        self._credentials = UnchangingCredentials(recording.credentials or own.get)
        today = SharedState(services.store, scene.view.workflow.id, None, sealer)
        host = proxy(self)  # a cycle would leave each step's data to the garbage collector
        self._shared = RecordedState(scene.seen, today, lambda what: host.require_real(what))

        # What came of it
        self.unanswered: list[Exchange] = []
        self.obstacle: str | None = None
        """Why the node cannot be rehearsed, in words that follow its name."""
        self.is_past_the_log = False
        self.is_stopped = False
        """Then it does not matter what the node has made of the error that it was given."""
        self.has_drawn = self._has_guessed = False

    @property
    def credentials(self) -> UnchangingCredentials:
        return self._credentials

    @property
    def shared(self) -> RecordedState:
        return self._shared

    @property
    def has_guessed(self) -> bool:
        """The node has read something for which the log does not have what the run read."""
        guessers = self.credentials.has_guessed, self.shared.has_guessed, self._sealer.has_masked
        return self._has_guessed or any(guessers)

    def stop(self, unanswered: Exchange | None = None) -> NoReturn:
        """Without a request, it has come to where the recorded run had got to."""
        if unanswered:
            self.unanswered.append(unanswered)
        else:
            self.is_past_the_log = not self.unanswered
        self.is_stopped = True
        raise NodeError("The rehearsal of this branch ends here")

    def require_real(self, what: str) -> NoReturn:
        self.obstacle, self.is_stopped = self.obstacle or what, True
        raise NodeError(f"This node {what}, so it cannot be rehearsed")

    def claim(self, asked: Exchange, identity: Callable[[Value], Value] | None) -> Exchange | None:
        self._require_requests()
        return self.script.claim(asked, identity)

    @property
    def _is_of_n8n(self) -> bool:
        return self.visit is not None and not self.visit.has_requests

    def _require_requests(self) -> None:
        if self._is_of_n8n:
            self.require_real("was run by n8n, which keeps none of its requests")

    # The clock, chance and the surroundings

    def now(self) -> Millis:
        return self.time

    async def pause(self, duration_ms: float) -> None:
        self.time += round(duration_ms)

    @property
    def seed(self) -> str:
        self.has_drawn = True
        return self._scene.seed

    def random_bytes(self, count: int) -> bytes:
        return self._random.randbytes(count)

    @cached_property
    def _random(self) -> Random:
        return Random(self.seed)

    def variables(self) -> Mapping[str, str]:
        self._has_guessed = True
        theirs = self.recording.variables
        return VARIABLES.all(self._services.store) if theirs is None else theirs

    def resume_url(self, kind: Literal["webhook", "form"]) -> str:
        """The real one would let whoever reads the report answer for a run that still waits.
        n8n's was made by chance, so the seed stands for it, and what follows from it is noise."""
        self._has_guessed |= not self._is_of_n8n
        base = self._services.settings.base_url
        signature = self._scene.seed if self._is_of_n8n else "0" * 64
        return f"{base}/{kind}-waiting/{self.run.id}?signature={signature}"

    # Calls

    @property
    def history(self) -> History:
        return _History(self.script)

    async def _make(self, asked: Asked[Request, Reply]) -> Reply:
        request, policy = asked.request, asked.policy
        if policy.stays_inside:
            return await asked.send(request, "")
        shown = policy.outline and policy.outline(request)
        finished = self._outcome_of(asked.kind, asked.item, request, shown)
        return reply_in(self._payloads, finished, asked.reply_type)

    async def call_workflow(
        self, item: int, callee: Callee, items: Sequence[Item], *, wait: bool = True
    ) -> Outputs:
        request = ChildRequest(callee, await self._payloads.store_items(items), wait)
        finished = self._outcome_of(CHILD, item, request)
        return await outputs_of(self._payloads, finished.reply, callee)

    def _outcome_of(
        self, kind: str, item: int, request: object, shown: object = None
    ) -> e.CallFinished:
        asked = of_stored(self._payloads, kind, item, self._payloads.write_json(request, shown))
        if (recorded := self.claim(asked, None)) is None:
            self.stop(asked)
        return recorded.finished or self.stop()

    # What a step can do

    @property
    def step(self) -> "RehearsalHost":
        return self

    async def reply(
        self, reply: object, *, with_wait: bool = False, item: int = 0, is_partial: bool = False
    ) -> None:
        """A partial one only repeats the answer to a call or a wait, which is compared itself."""
        if not (self._is_of_n8n or is_partial):
            self.claim(of_reply(self._payloads, self._payloads.write_json(reply)), any_request)

    def draft(self, item: int) -> AbstractContextManager[None]:
        return nullcontext()

    async def wait(self, until: Millis) -> WaitResult:
        return self._wait(e.RunSuspended("", checked_deadline(until), "time"))

    async def wait_for_callback(self, until: Millis | None, details: object) -> WaitResult:
        stored = None if details is None else self._payloads.write_json(details)
        return self._wait(e.RunSuspended("", checked_deadline(until), "callback", stored))

    def _wait(self, suspended: e.RunSuspended) -> WaitResult:
        """A timer needs no answer from the log, but only the log knows when a callback came."""
        until, asked = suspended.until, of_wait(self._payloads, suspended)
        asked.at = self.time
        recorded = self.claim(asked, any_request)
        if recorded is None and suspended.awaits == "time":
            self.time = max(self.time, until or 0)
            return WaitResult("timer")
        if recorded is None:
            self.stop(asked)
        if (resumed := recorded.resumed) is None:
            self.stop()
        if suspended.awaits == "callback":
            match deadline_against(recorded.request["until"], until):
                case "sooner" if until is not None and until < recorded.at:
                    self.time = until
                    return WaitResult("timer")
                case "later" if resumed.by == "timer":
                    self.stop(asked)
                case _:
                    pass
        self.time = max(self.time, recorded.at)
        return WaitResult(resumed.by, resumed.items and self._payloads.items(resumed.items))

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        self._require_requests()
        return await self._scene.ask(questions)

    def body(self) -> RehearsedBody:
        return RehearsedBody(self, self._scene.seed, self._scene.pins)

    async def take_place(self, function: str, key: str, limit: int) -> Callable[[], None]:
        return lambda: None

    async def take_start(self, function: str, key: str, rate: "Rate") -> None:
        pass

    async def wait_for_rate(self, until: Millis) -> None:
        pass


class _History(History):
    def __init__(self, script: Script) -> None:
        self._script = script

    def rewind(self, item: int, kind: str) -> None:
        self._script.rewind(item, kind)
