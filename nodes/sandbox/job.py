"""One job for the sandbox: a call of one of our JavaScript functions, for one node."""

import asyncio
import hashlib
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Raw, Struct

from ..processes.pool import Demand
from ..sdk.context import Context
from ..sdk.errors import Failure, NodeError
from ..sdk.threads import on_main_loop
from ..sdk.values import JsonObject
from . import limits
from .batching import Batcher
from .process import SandboxPool, SandboxProcess

Result = TypeVar("Result")

Questions = Mapping[str, Callable[..., Any]]
"""What JavaScript may ask, by name. It stands still for the answer, so answering must be quick."""

Calls = Mapping[str, Callable[..., Awaitable[Any]]]
"""What JavaScript may await, by name."""

HERE = Path(__file__).resolve().parent
MAX_CALLS_IN_FLIGHT = 64


class JobState(Struct, rename="camel"):
    """How a turn left the job: with a value, with an error, or waiting."""

    value: Raw = Raw()
    error: Failure | None = None
    calls: list[tuple[str, list[Any]]] = []
    sleep_ms: float | None = None
    """Until its next timer."""


class SandboxJob(Generic[Result]):
    """`function` is `module:name`, where the module is a path in js/ without its extension."""

    def __init__(
        self,
        context: Context,
        function: str,
        arguments: Sequence[Any],
        result_type: type[Result],
        *,
        seconds: float,
        questions: Questions | None = None,
        calls: Calls | None = None,
    ) -> None:
        self._context = context
        self.workflow_id = context.run.workflow.id
        self._start = {"function": function, "arguments": arguments, "zone": context.run.timezone}
        self._result_type = result_type
        self._seconds = seconds
        self._questions = questions or {}
        self._calls = calls or {}
        self._seeds: dict[int, str] = {}
        self._computed = 0.0
        self._slept = 0.0

    async def run(self, *, is_long: bool = False) -> Result:
        """Users' code makes a long job, since it may hold its process while it waits."""
        return self._result(await on_main_loop(self._run_alone(is_long)))

    async def run_in_batch(self) -> Result:
        """For a job that is likely to be quick, awaits nothing and may be run twice."""
        return self._result(await on_main_loop(self._run_in_batch()))

    @property
    def _pool(self) -> SandboxPool:
        return self._context.host.resources.get(SandboxPool)

    async def _run_alone(self, is_long: bool) -> JobState:
        process = await self._pool.acquire(Demand(self.workflow_id, is_long))
        try:
            state = await self._turn(process, self._start)
            if not state.value and not state.error:
                state = await self._see_through(process, state)
        finally:
            self._pool.release(process)
        return state

    async def _run_in_batch(self) -> JobState:
        reply = await self._context.host.resources.get(Batcher).add(self, self._pool)
        return await self._run_alone(False) if reply is None else _decode(reply, JobState)

    def first_message(self) -> JsonObject:
        return self._timed(self._start)

    def _timed(self, message: JsonObject) -> JsonObject:
        message["now"] = self._context.host.now()
        return message

    def _result(self, state: JobState) -> Result:
        if state.error:
            raise NodeError.of(state.error)
        return _decode(state.value, self._result_type)

    async def _turn(self, process: SandboxProcess, message: JsonObject) -> JobState:
        began, left = time.monotonic(), self._seconds - self._computed
        try:
            reply = await process.turn(
                self.workflow_id, [self._timed(message)], [self.answer], left
            )
        except TimeoutError:
            raise NodeError(
                f"The JavaScript was stopped after running for {self._seconds:.0f} s",
                description="Look for an endless loop. STEPFOLD_CODE_TIMEOUT limits Code",
            ) from None
        self._computed += time.monotonic() - began
        return _decode(reply, JobState)

    async def _see_through(self, process: SandboxProcess, state: JobState) -> JobState:
        """Serves the job's calls and timers until it ends.

        Calls run side by side, but the job hears of them in the order it made them, and of timers
        only when no call is out. So it makes the same calls in the same order when entered again.
        """
        out: deque[asyncio.Task[dict[str, Any]]] = deque()
        room = asyncio.Semaphore(MAX_CALLS_IN_FLIGHT)
        try:
            while True:
                out.extend(asyncio.create_task(self._call(room, *call)) for call in state.calls)
                if state.value or state.error:
                    await asyncio.gather(*out)
                    return state
                message = {"reply": await out.popleft()} if out else await self._sleep(state)
                state = await self._turn(process, message)
        except BaseException:
            process.kill()
            for task in out:
                task.cancel()
            await asyncio.gather(*out, return_exceptions=True)
            raise

    async def _call(
        self, room: asyncio.Semaphore, name: str, arguments: list[Any]
    ) -> dict[str, Any]:
        async with room:
            try:
                return {"value": await self._calls[name](*arguments)}
            except NodeError as error:
                return {"error": error.failure}

    async def _sleep(self, state: JobState) -> dict[str, Any]:
        if state.sleep_ms is None:
            raise NodeError("The code awaits a promise that nothing can resolve")
        self._slept += state.sleep_ms / 1000
        if self._slept > limits.MAX_SLEEP_SECONDS:
            raise NodeError(
                f"The code's timers add up to more than {limits.MAX_SLEEP_SECONDS} s",
                description="Use a Wait node for a long pause",
            )
        await asyncio.sleep(state.sleep_ms / 1000)
        return {"wake": True}

    def answer(self, name: str, arguments: list[Any]) -> JsonObject:
        own: Questions = {
            "isDate": self._context.run.is_date,
            "randomBytes": _random_bytes,
            "seed": self._seed,
            "source": _source,
        }
        try:
            return {"value": (own.get(name) or self._questions[name])(*arguments)}
        except NodeError as error:
            return {"error": error.failure}

    def _seed(self, item: int) -> str:
        """Counted by item, since jobs for different items may come in any order."""
        if item not in self._seeds:
            drawn = _seeds_drawn.setdefault(self._context, Counter())
            drawn[item] += 1
            named = f"{self._context.host.seed} {item} {drawn[item]}"
            self._seeds[item] = hashlib.sha256(named.encode()).hexdigest()
        return self._seeds[item]


_seeds_drawn: WeakKeyDictionary[Context, Counter[int]] = WeakKeyDictionary()


def _random_bytes(label: str, count: int) -> str:
    return hashlib.shake_256(label.encode()).hexdigest(count)


@cache
def _source(module: str) -> str:
    """A module of ours has a folder in its name, and a library has none."""
    folder = HERE / ("js" if "/" in module else "vendor")
    path = (folder / f"{module}.js").resolve()
    if not path.is_relative_to(folder) or not path.is_file():
        raise NodeError(f"The JavaScript module {module!r} is missing from this installation")
    return path.read_text(encoding="utf-8")


@cache
def _decoder(kind: type[Result]) -> msgspec.json.Decoder[Result]:
    return msgspec.json.Decoder(kind)


def _decode(data: bytes | Raw, kind: type[Result]) -> Result:
    try:
        return _decoder(kind).decode(data)
    except RecursionError:
        raise NodeError("The JavaScript's result is nested too deeply") from None
    except msgspec.DecodeError as error:
        raise NodeError(f"The JavaScript's result cannot be read: {error}") from None
