"""What one entry into a node asks of the world: calls, waits, sub-workflows and other nodes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import TYPE_CHECKING

from ....engine import events as e
from ....engine.data import Millis, Task
from ....engine.journal import Call, Wait
from ....engine.outcomes import Ask, Suspend
from ....engine.step import Step
from ....engine.workflow import NodeName
from ....nodes.sdk.errors import NodeError
from ....nodes.sdk.host import Age, History
from ....nodes.sdk.items import Item, Outputs
from ....nodes.sdk.moments import LATEST_WAKE
from ....nodes.sdk.step_host import Asker, Callee, Draft, WaitResult
from ....store.log_format import digest_of
from ..children import outputs_of, start_child
from ..live_run import LiveRun
from .asking import Questions, asker_of
from .body import BodyRequests
from .calls import Calls, Driving
from .matching import Unclaimed

if TYPE_CHECKING:
    from ....nodes.sdk.functions import Rate


class Requests(History):
    """Each is answered from the journal if that has it, and else carried out. A `StepHost`."""

    def __init__(self, run: LiveRun, step: Step, driver: Driving) -> None:
        self._run = run
        self._driver = driver
        self._step = step
        self._journal = self._step.journal
        self.caller = Calls(run, step, driver)
        self._waits = Unclaimed[Wait].of(self._journal.waits)
        self._questions: Questions | None = None
        self._replies: dict[int, int] = {}

    @property
    def has_waited(self) -> bool:
        return bool(self._waits)

    @property
    def asker(self) -> Asker | None:
        return asker_of(self._run.state, self._step)

    async def wait(self, until: Millis) -> WaitResult:
        return await self._wait(until, "time", None)

    async def wait_for_callback(self, until: Millis | None, details: object) -> WaitResult:
        return await self._wait(until, "callback", details)

    async def _wait(self, until: Millis | None, awaits: e.Awaited, details: object) -> WaitResult:
        payloads = self._run.payloads
        if (wait := self._waits.claim_by(attrgetter("awaits"), awaits)) is None:
            stored = None if details is None else payloads.write_json(details)
            await self._step_aside(Suspend(self._step.key, checked_deadline(until), awaits, stored))
            wait = self._journal.waits[-1]
        return WaitResult(
            wait.resumed.by, wait.resumed.items and payloads.items(wait.resumed.items)
        )

    async def reply(
        self, reply: object, *, with_wait: bool = False, item: int = 0, is_partial: bool = False
    ) -> None:
        place = self._replies[item] = self._replies.get(item, 0) + 1
        # What a node said before a wait that began in n8n is not in the journal.
        if self._waits or place <= self._journal.replies.get(item, 0):
            return
        stored = self._run.payloads.write_json(reply)
        self._run.append(e.Replied(self._step.node, stored, item, is_partial))
        if not with_wait:
            await self._run.commit()

    def draft(self, item: int) -> AbstractContextManager[Draft]:
        run = self._run
        return run.services.drafts.writing(run.id, self._step.node, item, lambda: run.state.seq)

    async def call_workflow(
        self, item: int, callee: Callee, items: Sequence[Item], *, wait: bool = True
    ) -> Outputs:
        call = await start_child(self._run, self._step, self.caller, item, callee, items, wait)
        if call.finished is None:
            await self._step_aside(Suspend(self._step.key, None, "child"))
        assert call.finished is not None
        return await outputs_of(self._run.payloads, call.finished.reply, callee)

    async def ask(
        self, questions: Sequence[tuple[NodeName, int, Sequence[Item]]]
    ) -> Sequence[Task | None]:
        self._questions = self._questions or Questions(
            self._step, self._run.payloads, self._step_aside
        )
        return await self._questions.ask(questions)

    async def _step_aside(self, outcome: Suspend | Ask) -> None:
        self._driver.decide(outcome)
        await self._driver.park(self._step.key)

    def body(self) -> BodyRequests:
        return BodyRequests(self._run, self._step, self._driver)

    # Limits. A key may be user data, and their records outlive the run, so they have its hash.

    async def take_place(self, function: str, key: str, limit: int) -> Callable[[], None]:
        return await self._run.services.concurrency_limit(function).enter(_hashed(key), limit)

    async def take_start(self, function: str, key: str, rate: "Rate") -> Millis | None:
        limit = self._run.services.rate_limit(function, rate)
        return await limit.admit(_hashed(key), len(self._journal.waits))

    async def wait_for_rate(self, until: Millis) -> None:
        await self._step_aside(Suspend(self._step.key, until, "rate"))

    # The node's view of its calls

    @property
    def tries(self) -> int:
        return self._step.tries

    @property
    def calls(self) -> Mapping[e.CallId, Call]:
        return self._journal.calls

    @property
    def last_returned(self) -> int:
        return self._step.last_returned

    def age_of(self, call: Call) -> Age:
        step = self._step
        if call.attempt <= step.attempts_before_fork:
            return "earlier run"
        if call.attempt < step.attempt:
            return "earlier try"
        return "interrupted" if call.seq < self._journal.interrupted_seq else "current"

    def expire(self, calls: Iterable[e.CallId]) -> None:
        self.caller.expire(calls)

    def rewind(self, item: int, kind: str) -> None:
        self.caller.matcher.rewind(item, kind)

    async def keep_receipt(self, key: str, receipt: object) -> None:
        await self.caller.keep_receipt(key, receipt)


def checked_deadline(until: Millis | None) -> Millis | None:
    if until is not None and until > LATEST_WAKE:
        raise NodeError("Cannot wait until after the year 9999")
    return until and max(until, 0)


def _hashed(key: str) -> str:
    return digest_of(b"", key.encode(errors="surrogatepass"))
