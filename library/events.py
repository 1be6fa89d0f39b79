"""What an application hears of its runs: live, or read back from the log."""

import asyncio
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ..audit.execution import run_error
from ..audit.words import describe
from ..engine import events as e
from ..engine.data import Task
from ..engine.step import Step
from ..nodes.sdk.moments import to_datetime
from ..nodes.sdk.typed_times import without_zones
from ..runs.payloads import READER
from ..runs.run import StoredRun
from .runs import value_in

MAX_QUEUED_EVENTS = 100_000

Kind = Literal[
    "run_started",
    "step_started",
    "step_failed",
    "step_finished",
    "run_waiting",
    "run_resumed",
    "run_held",
    "run_finished",
]

logger = logging.getLogger("stepfold")


@dataclass(frozen=True)
class Event:
    kind: Kind
    run_id: str
    workflow: str
    step: int
    """The step's number, as `stepfold replay` and `fork` take it."""
    node: str | None
    at: datetime
    text: str
    """In words, as `stepfold history` prints it."""
    value: Any = None
    """As JSON: the run's input, a step's result, or the run's result."""
    error: str | None = None


def event_from(run: StoredRun, entry: e.Entry) -> Event | None:
    """None for the scheduler's own moves."""

    def made(kind: Kind, value: Any = None, error: str | None = None) -> Event:
        node, text = getattr(entry.event, "node", None), describe(run, entry)
        at, step = to_datetime(entry.at), _step_of(run, node, entry)
        return Event(
            kind, run.id, run.identity.workflow, step, node, at, text, without_zones(value), error
        )

    match event := entry.event:
        case e.RunStarted():
            return made("run_started", value_in(run.payloads.opened_by(READER), event.input))
        case e.RunForked():
            return made("run_started")
        case e.AttemptStarted():
            return made("step_started")
        case e.AttemptFailed(error=error) | e.TaskRecorded(error=str(error)):
            return made("step_failed", error=run.payloads.error(error)["message"])
        case e.TaskRecorded():
            return made("step_finished", value_in(run.payloads.opened_by(READER), *event.outputs))
        case e.RunSuspended():
            return made("run_waiting")
        case e.RunResumed() | e.RunReleased() | e.RunRecovered():
            return made("run_resumed")
        case e.RunHeld():
            return made("run_held")
        case e.RunFinished():
            if failure := run_error(run):
                return made("run_finished", error=failure["message"])
            last = run.state.last_task
            return made(
                "run_finished", last and value_in(run.payloads.opened_by(READER), *last.outputs)
            )
        case _:
            return None


def _step_of(run: StoredRun, node: str | None, entry: e.Entry) -> int:
    """With parallel branches, an event may be about a step that began before the latest."""
    if isinstance(entry.event, e.StepEvent) and entry.event.step:
        return entry.event.step
    latest = entry.step
    if node is None or run.graph.max_parallel == 1:
        return latest
    match run.state.run_at(node, latest):
        case Step(last_number=step) | Task(step=step):
            return min(step, latest)
        case None:
            return latest


class Subscriber:
    """Hears events in order and at its own pace, so that no run ever waits for it."""

    def __init__(self, hear: Callable[[Event], object]) -> None:
        self._hear = hear
        self._queue: asyncio.Queue[Event] = asyncio.Queue(MAX_QUEUED_EVENTS)
        self._task: asyncio.Task[None] | None = None

    def tell(self, event: Event) -> None:
        if self._queue.full():
            logger.error("%r is too far behind, and misses an event", self._hear)
            return
        self._queue.put_nowait(event)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def caught_up(self) -> None:
        """Canceling this stops the subscriber until its next event."""
        if self._task and not self._task.done():
            await self._task

    async def _work(self) -> None:
        is_async = inspect.iscoroutinefunction(self._hear)
        while not self._queue.empty():
            event = self._queue.get_nowait()
            try:
                heard = (
                    self._hear(event) if is_async else await asyncio.to_thread(self._hear, event)
                )
                if inspect.isawaitable(heard):
                    await heard
            except (Exception, SystemExit):
                logger.exception("%r failed on an event of run %s", self._hear, event.run_id)
