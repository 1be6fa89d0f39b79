"""One job for the sandbox: a call of one of our JavaScript functions, for one node.

A job computes in turns. Between two turns it waits for a reply or a timer, and other jobs use its
process. If that process is lost meanwhile, the job's earlier turns are replayed in another.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from ..processes.cpu_limit import ran_past
from ..processes.pool import Demand
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.tasks import cancel_and_wait
from ..sdk.threads import MANY_BYTES, in_thread, in_thread_if, on_main_loop
from ..sdk.values import JsonObject
from . import limits
from .batching import Batcher
from .process import DiedError, SandboxPool, SandboxProcess, StoppedError
from .questions import Answers, Questions, Rows, decode
from .transcript import PastTurn, Turns

Result = TypeVar("Result")

Calls = Mapping[str, Callable[..., Awaitable[Any]]]
"""What JavaScript may await, by name."""

MAX_CALLS_IN_FLIGHT = 64
PATIENCE_S = 0.25
"""A job waits so long behind another in its process, and as long again as its replay would take."""

_NONE = Raw(b"[]")
_numbers = count(1)
_encode = msgspec.json.Encoder().encode


class JobState(Struct, rename="camel"):
    """How a turn left the job: with a value, with an error, or waiting."""

    value: Raw = Raw()
    rows: Raw = _NONE
    """The last of them."""
    error: Failure | None = None
    calls: Raw = _NONE
    sleep_ms: float | None = None
    """Until its next timer."""
    clock: Raw = _NONE

    @property
    def is_waiting(self) -> bool:
        return not self.value and not self.error


class SandboxJob(Generic[Result]):
    """`function` is `module:name`, where the module is a path in js/ without its extension.

    `asked_once` names the questions that have an effect, or whose answers may change.
    """

    def __init__(
        self,
        context: Context,
        function: str,
        arguments: Sequence[Any],
        result_type: type[Result],
        *,
        seconds: float,
        questions: Questions | None = None,
        asked_once: Collection[str] = (),
        calls: Calls | None = None,
        rows: Rows | None = None,
    ) -> None:
        self._context = context
        self.workflow_id = context.run.workflow.id
        self._number = next(_numbers)
        self._start = {"function": function, "arguments": arguments, "zone": context.run.timezone}
        self._result_type = result_type
        self._seconds = seconds
        self._rows = rows or Rows()
        self._answers = Answers(context, questions or {}, asked_once, self._rows)
        self.answer = self._answers.answer
        self._calls = calls or {}
        self._is_long = False
        self._home: SandboxProcess | None = None
        """The process in which it waits."""
        self._past = Turns()
        self._computed = 0.0
        self._slept = 0.0

    async def run(self, *, is_long: bool = False) -> Result:
        """Users' code makes a long job, since it may well compute for seconds."""
        self._is_long = is_long
        return await self._result(await on_main_loop(self._run_alone()))

    async def run_in_batch(self) -> Result:
        """For a job that is likely to be quick, awaits nothing and may be run twice."""
        return await self._result(await on_main_loop(self._run_in_batch()))

    def first_message(self) -> JsonObject:
        return self._timed(self._start)

    def _timed(self, message: JsonObject) -> JsonObject:
        host = self._context.host
        return message | {"now": host.now(), "pace": host.clock_pace}

    @property
    def _pool(self) -> SandboxPool:
        return self._context.host.resources.get(SandboxPool)

    async def _run_alone(self) -> JobState:
        try:
            state = await self._turn(self._start)
            is_over = not state.is_waiting and state.calls == _NONE
            return state if is_over else await self._see_through(state)
        finally:
            self._leave_home()
            self._past.close()

    async def _run_in_batch(self) -> JobState:
        reply = await self._context.host.resources.get(Batcher).add(self, self._pool)
        return await self._run_alone() if reply is None else decode(reply, JobState)

    async def _result(self, state: JobState) -> Result:
        if state.error:
            raise NodeError.of(state.error)
        self._rows.add(state.rows)
        is_large = len(state.value) > MANY_BYTES
        return await in_thread_if(is_large, decode, state.value, self._result_type, in_slices=True)

    # Computing

    async def _turn(self, message: JsonObject) -> JobState:
        """Takes a place in the pool for just this turn."""
        pool, state = self._pool, None
        while state is None:
            patience_s = PATIENCE_S + int(self._computed) if self._home else 0
            demand = Demand(self.workflow_id, self._is_long, None, self._home, patience_s)
            process = await pool.acquire(demand)
            try:
                state = await self._turn_in(process, message)
                # One of our own libraries may serve one call at a time, so it keeps its process.
                while state and state.is_waiting and not self._calls:
                    state = await self._turn_in(process, message := await self._sleep(state))
            finally:
                pool.release(process)
        return state

    async def _turn_in(self, process: SandboxProcess, message: JsonObject) -> JobState | None:
        """None if the turn must be taken again, from a replay."""
        is_at_home, has_company = process is self._home, len(process.waiting) > 1
        if not is_at_home and not await self._replay(process):
            return None
        timed = Raw(_encode(self._timed(message)))
        cpu_before_s = process.cpu_s
        try:
            state = await self._send(process, timed)
        except DiedError:
            if not (is_at_home and has_company):  # whose memory may have been the cause
                raise
            return None
        if state is None:
            return None
        self._computed += process.cpu_s - cpu_before_s
        if state.is_waiting:
            if self._computed >= self._seconds:
                raise _stopped(ran_past(self._seconds))
            await self._keep(PastTurn(timed, state.clock.copy(), hash(bytes(state.calls))))
        return state

    async def _keep(self, turn: PastTurn) -> None:
        if self._past.add(turn):
            await in_thread(self._past.set_aside)

    async def _replay(self, process: SandboxProcess) -> bool:
        """Whether it has come to where it was. A new job has nothing to replay."""
        self._leave_home()
        self._answers.rewind()
        for past in self._past:
            state = await self._send(process, past.message, past.clock)
            if state is None:
                return False
            if not state.is_waiting or hash(bytes(state.calls)) != past.calls_hash:
                raise NodeError(
                    "The code had to start over in another process, and took another path there",
                    description="None of its requests was sent again",
                )
        return True

    async def _send(
        self, process: SandboxProcess, message: Raw, clock: Raw | None = None
    ) -> JobState | None:
        """None if the process has forgotten the job."""
        sent, computed_s = (
            ({"replay": message, "clock": clock}, 0) if clock else (message, self._computed)
        )
        try:
            reply = await process.turn(
                self.workflow_id, [sent], [self.answer], self._seconds, self._number, computed_s
            )
        except StoppedError as how:
            raise _stopped(str(how)) from None
        state = decode(reply, JobState) if reply else None
        if state and state.is_waiting:
            self._home = process
            process.waiting.add(self._number)
        else:
            self._leave_home()
        return state

    def _leave_home(self) -> None:
        if self._home:
            self._home.drop(self._number)
            self._home = None

    # Waiting

    async def _see_through(self, state: JobState) -> JobState:
        """Serves the job's calls and timers until it ends.

        Calls run side by side, but the job hears of them in the order it made them, and of timers
        only when no call is out. So it makes the same calls in the same order when entered again.
        """
        out: deque[asyncio.Task[JsonObject]] = deque()
        room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        try:
            while True:
                for name, arguments in decode(state.calls, list[tuple[str, list[Any]]]):
                    out.append(asyncio.create_task(self._call(room, name, arguments)))
                if not state.is_waiting:
                    while out:
                        await out.popleft()
                    return state
                message = {"reply": await out.popleft()} if out else await self._sleep(state)
                state = await self._turn(message)
        finally:
            await cancel_and_wait(*out)

    async def _call(self, room: asyncio.Semaphore, name: str, arguments: list[Any]) -> JsonObject:
        async with room:
            try:
                return {"value": await self._calls[name](*arguments)}
            except NodeError as error:
                return {"error": error.failure}

    async def _sleep(self, state: JobState) -> JsonObject:
        if state.sleep_ms is None:
            raise NodeError("The code awaits a promise that nothing can resolve")
        self._slept += state.sleep_ms / 1000
        if self._slept > limits.MAX_SLEEP_SECONDS:
            raise NodeError(
                f"The code's timers add up to more than {limits.MAX_SLEEP_SECONDS} s",
                description="Use a Wait node for a long pause",
            )
        await self._context.host.pause(state.sleep_ms)
        return {"wake": True}


def _stopped(how: str) -> NodeError:
    return NodeError(
        f"The JavaScript was stopped after it {how}",
        description="Look for an endless loop. STEPFOLD_CODE_TIMEOUT limits Code",
    )
