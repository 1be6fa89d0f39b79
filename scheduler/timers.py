"""A process's timers: the moments that it waits for, and its periodic duties.

They are jobs of one APScheduler, kept in memory. The durable truth is in the store: a run's timer
is in its row, and a schedule's next tick in its cursor. So a job only says when to look there, and
no harm is done if it comes early or is lost with its process.

APScheduler is made to go by the event loop's time, which never goes back, so that setting the wall
clock back pauses no duty. A moment of the `Clock` is converted when its job is added, and again
whenever that clock leaps ahead, as it does when it is set or a laptop wakes up.
"""

# pyright: reportMissingTypeStubs=false

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from datetime import datetime, timedelta, tzinfo
from typing import Any

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger

from ..engine.data import Millis
from ..store.interface import StoreError
from .services import Services

Work = Callable[[], Awaitable[object]]

LEAP_S = 0.05
"""Less than this is no leap of the clock, but the time that passes between reading two clocks."""

_EXECUTOR = "stepfold"
# APScheduler tells of each job that it adds or runs, which would fill an application's log.
_quiet = logging.getLogger(f"apscheduler.executors.{_EXECUTOR}")
_quiet.setLevel(logging.WARNING)


class Timers:
    """Each job has a name, and replaces any other of that name. Its work runs in a task."""

    def __init__(
        self, services: Services, spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]
    ) -> None:
        self._services = services
        self._spawn = spawn
        self._time = _LoopTime()
        self._moments: dict[str, Millis] = {}
        self._duties: dict[str, asyncio.Task[None]] = {}
        self._lead_s = self._clock_lead_s()
        self._scheduler: Any = AsyncIOScheduler(
            timezone=self._time,
            logger=_quiet,
            # This executor calls a job's function on the spot, and ours only start a task.
            executors={_EXECUTOR: DebugExecutor()},
            # A job that is more than a second late would otherwise be dropped.
            job_defaults={"misfire_grace_time": None},
        )
        self._scheduler.start()

    def at(self, name: str, moment: Millis, work: Work) -> None:
        """Once, by the time that the clock shows that moment. It may come early, so look again."""

        def start() -> None:
            del self._moments[name]
            self._spawn(self._do(work))

        if self._moments.get(name) != moment:
            self._moments[name] = moment
            self._add(name, start, DateTrigger(self._converted(moment), self._time))

    def every(self, name: str, interval_s: float, work: Work) -> None:
        """Now, and then at that interval. A turn is left out if the one before is not over."""

        def start() -> None:
            if name not in self._duties or self._duties[name].done():
                self._duties[name] = self._spawn(self._do(work))

        self._add(name, start, _Interval(timedelta(seconds=interval_s)))

    def cancel(self, name: str) -> None:
        """A periodic duty that is under way is cancelled too."""
        self._moments.pop(name, None)
        if duty := self._duties.pop(name, None):
            duty.cancel()
        if job := self._scheduler.get_job(name):
            job.remove()

    def close(self) -> None:
        self._scheduler.pause()  # shutting down takes effect only in the loop's next turn
        self._scheduler.shutdown(wait=False)

    def _add(self, name: str, start: Callable[[], None], trigger: BaseTrigger) -> None:
        self._scheduler.add_job(start, trigger, id=name, executor=_EXECUTOR, replace_existing=True)

    async def _do(self, work: Work) -> None:
        self._follow_clock()
        try:
            await work()
        except StoreError as error:
            self._services.complain(error)

    def _follow_clock(self) -> None:
        """Brings jobs forward if the clock has leapt. The periodic duties see that it is called."""
        lead_s = self._clock_lead_s()
        if lead_s > self._lead_s + LEAP_S:
            for name, moment in self._moments.items():
                job, converted = self._scheduler.get_job(name), self._converted(moment)
                if job and converted < job.next_run_time:
                    job.reschedule(DateTrigger(converted, self._time))
            self._lead_s = lead_s
        self._lead_s = min(self._lead_s, lead_s)

    def _clock_lead_s(self) -> float:
        return self._services.clock.now() / 1000 - self._time.now().timestamp()

    def _converted(self, moment: Millis) -> datetime:
        delay_ms = max(0, moment - self._services.clock.now())
        return self._time.now() + min(timedelta(milliseconds=delay_ms), timedelta(days=1))


class _LoopTime(tzinfo):
    """The time zone in which it is always the event loop's time.

    APScheduler takes no clock, but it takes a time zone, and learns the time from
    `datetime.now(zone)`. Python answers that with whatever the zone's `fromutc` returns.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def now(self) -> datetime:
        return datetime(1970, 1, 1, tzinfo=self) + timedelta(seconds=self._loop.time())

    def fromutc(self, dt: datetime, /) -> datetime:
        return self.now()

    def utcoffset(self, dt: datetime | None, /) -> timedelta:
        return timedelta()

    def dst(self, dt: datetime | None, /) -> None:
        return None

    def tzname(self, dt: datetime | None, /) -> str:
        return "event loop"


class _Interval(BaseTrigger):
    """APScheduler's own would list every turn that a frozen process has missed, and converts its
    times with `fromutc`."""

    def __init__(self, interval: timedelta) -> None:
        self._interval = interval

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> Any:
        return now + self._interval if previous_fire_time else now
