"""One entry into a body: tells its code the answers one by one, and logs what it asks for.

There is one path for a new run and for one that goes on after a restart. After each answer the
code runs until all its tasks wait. What it has asked for meanwhile is then found in the log, or is
new. Nothing is logged until the code has come as far as the log, so code that does not fit it
changes nothing.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextvars import Context as Variables
from functools import cached_property
from random import Random
from typing import Any

import msgspec

from .....engine import events as e
from .....engine.body.state import CANCEL, Answer
from .....engine.data import Millis
from .....engine.errors import Interruption, Refusal
from ....sdk.body_host import BodyCanceled
from ....sdk.context import Context
from ....sdk.errors import Failure, MisfitError, NodeError, UnavailableError
from ....sdk.items import Item
from ....sdk.moments import LATEST_WAKE
from ....sdk.values import Value, stringify
from .. import REPORT
from ..failures import exception_of, failure_of
from .asks import Ask, SignalAsk, SleepAsk
from .loop import BodyLoop
from .replay import Replay

LANDING_MS = 5000
"""After a failure or a cancel, the calls in flight that the code gives up get so long to end. So a
clean-up comes after the work that it undoes, and a retry need not make those calls again."""
MOVES_PER_TURN = 200
"""After so many answers or requests, other runs get a turn."""

_REQUEST = "__stepfold_request__"
"""The attribute in which a step's exception has the number of its request."""


class Runner:
    def __init__(self, context: Context, missing: str) -> None:
        """`missing` names the code, for a run that is held."""
        self._context, self._missing = context, missing
        self._host, self._payloads = context.host.step.body(), context.run.payloads
        self._replay = Replay(self._host.record, self._payloads, missing)
        self.loop = BodyLoop(lambda: self.now / 1000, self._timer)
        self.now: Millis = self._host.record.began_at
        """The time of the last answer that the code has heard."""
        self._heard = self._moves = 0
        self._is_behind = bool(self._host.record.requests)
        """The code has yet to hear the answers that the log had when it was entered."""
        self._pending: dict[int, Ask] = {}
        self._requests: dict[asyncio.Future[Any], int] = {}
        """The numbers of those that are pending, by their futures."""
        self._patches: dict[str, bool] = {}

        # What the code has done, and the log does not have yet
        self._asked: list[Ask] = []
        self._to_log: deque[Ask] = deque()
        self._notes: list[e.PatchTaken | e.SignalDropped] = []
        self._report: str | None = None
        self._is_unwinding = False
        self._canceled_children: list[int] = []
        """Until they have ended, nothing more is requested and the body does not end. A later entry
        comes to the same point, finds their steps open, and waits again."""

    @property
    def has_begun(self) -> bool:
        return bool(self._host.record.requests)

    # What the code uses

    def ask(self, ask: Ask) -> asyncio.Future[Any]:
        """Canceling the future abandons the step."""
        if self.loop.is_closed():
            return self.loop.unwind()
        if asyncio.get_running_loop() is not self.loop:
            raise Refusal("a Flow works only in the body of its workflow, and not in a step")
        if ask.name in self._context.run.workflow.nodes:
            ask.name = f"{ask.name} (step)"
        try:
            ask.check()
        except ValueError as error:
            if not self._replay.has(self._heard, ask):  # else it did fit, and may have its answer
                raise Refusal(
                    f"the arguments of {ask.name} do not fit its parameters: {error}"
                ) from None
        ask.future = self.loop.create_future()
        ask.after, ask.missing = self._heard, self._missing
        self._asked.append(ask)
        return ask.future

    @cached_property
    def random(self) -> Random:
        return Random(self._host.seed)

    def patched(self, name: str) -> bool:
        if name not in self._patches:
            taken_after = self._host.record.patches.get(name)
            if taken_after is None and self._heard > self._replay.binds_until:
                self._notes.append(e.PatchTaken(self._context.node.name, name, self._heard))
                taken_after = self._heard
            self._patches[name] = taken_after is not None and taken_after <= self._heard
        return self._patches[name]

    def report(self, value: Value) -> None:
        self._report = stringify(value)

    def _timer(self, delay_s: float) -> asyncio.Future[Any]:
        return self.ask(SleepAsk(round(min(delay_s * 1000, LATEST_WAKE))))

    # The entry

    async def run(self, code: Callable[[], Coroutine[Any, Any, Any]]) -> Any:
        """Gives what the code returns. Raises `NodeError`, `BodyCanceled` or `UnavailableError`."""
        self._host.lend(lambda request: self._pending[request].work)
        try:
            self._main = Variables().run(lambda: self.loop.create_task(code()))
            self._main.add_done_callback(self._cancel_the_rest)
            await self._go_on()
            secured = 0
            while self.loop.tasks:
                answers = self._host.record.answers
                if self._heard == secured < len(answers):
                    secured = len(answers)
                    await self._host.secure_answers()
                elif self._heard < len(answers):
                    self._heard += 1
                    self._hear(answers[self._heard - 1])
                    await self._go_on()
                elif self._is_behind:
                    self._is_behind = False
                    self._to_log += self._left_without_answer()
                    await self._log()
                elif self._host.record.open:
                    await self._host.wait()
                else:
                    raise NodeError(
                        "The workflow waits for something that no step, sleep or signal can bring"
                    )
            while self._waits_for_children():
                await self._host.wait()
            await self._log()
            return self._result()
        except (UnavailableError, Interruption):
            raise  # it will be entered again, so its steps and children go on
        except Exception:
            self._abandon_the_open()
            raise
        finally:
            self.loop.close()

    def _hear(self, answer: Answer) -> None:
        if answer.is_void:
            return
        self.now = max(self.now, answer.at)
        if answer.request == CANCEL:
            self._is_unwinding = True
            self._main.cancel()
        elif (ask := self._take_pending(answer.request)) is None or ask.future.done():
            pass  # the code has given it up
        elif answer.error:
            ask.failure = msgspec.convert(self._payloads.read_json(answer.error), Failure)
            error = exception_of(ask.failure, ask.name)
            vars(error)[_REQUEST], self._is_unwinding = ask.request, True
            ask.future.set_exception(error)
        else:
            try:
                ask.future.set_result(ask.result(self._payloads.items(answer.output)))
            except ValueError as error:
                self._drop_or_hold(ask, f"What came for {ask.name} does not fit its type: {error}")

    def _drop_or_hold(self, ask: Ask, why: str) -> None:
        """A sender's mistake must not stop the run, so the wait goes on."""
        if not (isinstance(ask, SignalAsk) and ask.has_type_of(self._replay.input_of(ask.request))):
            raise MisfitError(self._missing, why, found=ask.name)
        error = self._payloads.write_json(Failure(why))
        self._notes.append(e.SignalDropped(self._context.node.name, ask.request, error))
        self._add_pending(ask)
        self._to_log.append(ask)

    async def _go_on(self) -> None:
        while not self.loop.run():  # noqa: ASYNC110
            await asyncio.sleep(0)
        asks, self._asked = [ask for ask in self._asked if not ask.future.done()], []
        if self._heard <= self._replay.ends_after:
            new = self._replay.match(self._heard, asks, None if self.loop.tasks else self._ending())
            for ask in asks:
                if ask.request:
                    self._add_pending(ask)
            asks = new
        self._to_log += asks
        if self._heard >= self._replay.ends_after or not self.loop.tasks:
            await self._log()
        self._is_unwinding = False
        await self._take_turns()

    def _left_without_answer(self) -> Iterator[Ask]:
        """A retry or a fork has set their steps aside, or older code has abandoned them."""
        record = self._host.record
        for request, ask in self._pending.items():
            if not (ask.future.done() or record.step_for(request)):
                yield ask

    def _add_pending(self, ask: Ask) -> None:
        self._pending[ask.request], self._requests[ask.future] = ask, ask.request

    def _take_pending(self, request: int) -> Ask | None:
        if ask := self._pending.pop(request, None):
            del self._requests[ask.future]
        return ask

    # Logging

    async def _log(self) -> None:
        host, node = self._host, self._context.node.name
        if self.loop.canceled:
            await self._abandon()
        # A patch is logged with the requests that follow it, or older code could add its own.
        while self._notes and not self._waits_for_children():
            host.note(self._notes.pop(0))
        if self._report is not None:
            labels, report, self._report = self._context.run.labels(), self._report, None
            is_latest = self._heard == len(host.record.answers) or not self.loop.tasks
            if not is_latest:
                self._report = report
            elif labels.get(REPORT) != report:
                host.note(
                    e.ProgressReported(node, self._payloads.write_json(labels | {REPORT: report}))
                )
        while self._to_log and self.loop.tasks and not self._waits_for_children():
            await self._request(self._to_log.popleft())

    async def _request(self, ask: Ask) -> None:
        host, context = self._host, self._context
        ask.request = ask.request or self._replay.take_set_aside(ask)
        if ask.request:
            earlier = host.record.requests[ask.request]
            given, until = earlier.input, earlier.until
        else:
            ask.check_known(context.host)
            given = await self._payloads.store_items([Item(ask.value)])
            until = ask.deadline(context.host.now())
        await self._take_turns()
        has_more = self._is_behind or bool(self._to_log) or self._heard < len(host.record.answers)
        asked = e.StepRequested(
            ask.name,
            context.node.name,
            ask.kind,
            given,
            ask.after,
            ask.retry,
            until,
            ask.signal,
            repeats=ask.request,
            has_more=has_more or ask.future.done(),
        )
        number = host.request(asked)
        ask.request = ask.request or number
        self._add_pending(ask)
        if ask.future.done():  # it was given up while the code was still catching up with the log
            host.abandon(ask.request)

    async def _abandon(self) -> None:
        host, canceled, self.loop.canceled = self._host, self.loop.canceled, []
        requests: list[int] = []
        for request in [self._requests[each] for each in canceled if each in self._requests]:
            if host.cancel_child(request):
                self._canceled_children.append(request)
            else:
                requests.append(request)
                self._take_pending(request)
        landing = {each for each in requests if self._is_unwinding and host.is_calling(each)}
        for request in requests:
            if request not in landing:
                host.abandon(request)
        await host.let_land(landing, LANDING_MS)
        for request in sorted(landing):
            host.abandon(request)

    def _waits_for_children(self) -> bool:
        children = self._canceled_children
        while children and not self._host.record.step_for(children[-1]):
            children.pop()
        return bool(children)

    async def _take_turns(self) -> None:
        self._moves += 1
        if self._moves % MOVES_PER_TURN == 0:
            await asyncio.sleep(0)

    # The end

    def _cancel_the_rest(self, main: asyncio.Task[Any]) -> None:
        """As `asyncio.run` does. They may still run steps to clean up."""
        self._is_unwinding |= main.cancelled() or main.exception() is not None
        for task in [*self.loop.tasks]:
            task.cancel()

    def _ending(self) -> str:
        error = None if self._main.cancelled() else self._main.exception()
        return "ends there" if error is None else f"raises {failure_of(error).message}"

    def _abandon_the_open(self) -> None:
        for step in [*self._host.record.open.values()]:
            self._host.abandon(step.request)

    def _result(self) -> Any:
        self._abandon_the_open()
        try:
            return self._main.result()
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (by := self._host.record.canceled_by):
                raise BodyCanceled(by) from None
            failure = error if isinstance(error, NodeError) else failure_of(error)
            failure.causes = tuple(dict.fromkeys(_requests_behind(error, set())))
            raise failure from None


def _requests_behind(error: BaseException | None, seen: set[int]) -> Iterator[int]:
    """Those whose failures it is, or holds, or was raised from."""
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    if _REQUEST in vars(error):
        yield vars(error)[_REQUEST]
    elif isinstance(error, BaseExceptionGroup):
        members: tuple[BaseException, ...] = error.exceptions  # pyright: ignore[reportUnknownMemberType, reportUnknownVariableType]
        for member in members:
            yield from _requests_behind(member, seen)
    else:
        yield from _requests_behind(error.__cause__ or error.__context__, seen)
