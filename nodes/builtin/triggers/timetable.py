"""When a schedule ticks. Pure: each tick follows from the one before, and from nothing else."""

from collections.abc import Iterator
from datetime import date, datetime
from itertools import count
from typing import Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Struct

from ....engine.data import Millis
from ...sdk.errors import UnsupportedError

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
LONGEST_PERIOD_MS = 10 * 366 * 24 * HOUR_MS

Missed = Literal["one", "all", "none"]
"""How many runs there are for the ticks that passed while nothing was running."""
Unit = Literal["days", "weeks", "months"]

_NICKNAMES = {
    "@secondly": "* * * * * *",
    "@minutely": "* * * * *",
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekdays": "0 0 * * 1-5",
    "@weekends": "0 0 * * 0,6",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_ANY_TIME = datetime.fromtimestamp(0, ZoneInfo("UTC"))


class Cron(Struct, frozen=True, tag=True, omit_defaults=True):
    """Times on the wall clock, on every `stride`th day, week or month."""

    expression: str
    stride: int = 1
    unit: Unit = "days"

    def first(self, after: Millis, zone: ZoneInfo) -> Millis | None:
        return next(_matches(self.expression, after, zone), None)

    def following(self, tick: Millis, zone: ZoneInfo) -> Iterator[Millis]:
        last = self._period(tick, zone)
        for match in _matches(self.expression, tick, zone):
            period = self._period(match, zone)
            if not last < period < last + self.stride:
                last = period
                yield match

    def skip(self, due: Millis, past: Millis, zone: ZoneInfo) -> Millis | None:
        """The first tick after `past`, where `due` is one."""
        if due > past:
            return due
        if self.stride == 1:
            return self.first(past, zone)
        return next((tick for tick in self.following(due, zone) if tick > past), None)

    def _period(self, moment: Millis, zone: ZoneInfo) -> int:
        return period_of(datetime.fromtimestamp(moment / SECOND_MS, zone).date(), self.unit)


class Every(Struct, frozen=True, tag=True, omit_defaults=True):
    """A fixed time from one tick to the next, whatever the wall clock does."""

    period_ms: int
    start: str | None = None
    """A cron expression for the first tick. Without it, that comes after one period."""

    def first(self, after: Millis, zone: ZoneInfo) -> Millis | None:
        return Cron(self.start).first(after, zone) if self.start else after + self.period_ms

    def following(self, tick: Millis, zone: ZoneInfo) -> Iterator[Millis]:
        return count(tick + self.period_ms, self.period_ms)

    def skip(self, due: Millis, past: Millis, zone: ZoneInfo) -> Millis | None:
        return due if due > past else past + self.period_ms - (past - due) % self.period_ms


class AtOnce(Struct, frozen=True, tag=True):
    """One tick, as soon as the workflow is deployed."""

    def first(self, after: Millis, zone: ZoneInfo) -> Millis | None:
        return after

    def following(self, tick: Millis, zone: ZoneInfo) -> Iterator[Millis]:
        return iter(())

    def skip(self, due: Millis, past: Millis, zone: ZoneInfo) -> Millis | None:
        return due if due > past else None


Rule = Cron | Every | AtOnce


class Timetable(Struct, frozen=True):
    rules: tuple[Rule, ...]
    missed: Missed = "one"
    grace_ms: int | None = None
    """How late a tick may be without counting as missed, if the node says."""


def period_of(day: date, unit: Unit) -> int:
    """Counted from the year 1. Weeks begin on Sunday, as n8n's do."""
    if unit == "months":
        return day.year * 12 + day.month - 1
    return day.toordinal() // (7 if unit == "weeks" else 1)


def cron(expression: str, stride: int = 1, unit: Unit = "days") -> Cron:
    """Five fields, or six with the seconds first. Raises `UnsupportedError`."""
    fields = _NICKNAMES.get(expression.strip().lower(), expression).split()
    full = " ".join(["0", *fields] if len(fields) == 5 else fields)
    try:
        next(CronSim(full, _ANY_TIME))
    except (CronSimError, StopIteration, TypeError) as error:
        cause = str(error).lower() if isinstance(error, CronSimError) else "it names no date"
        raise UnsupportedError(f"{expression!r} is not a cron expression: {cause}") from None
    return Cron(full, stride, unit)


def every(period_ms: float, start: str | None = None) -> Every:
    """Raises `UnsupportedError`."""
    if not SECOND_MS <= period_ms <= LONGEST_PERIOD_MS:
        raise UnsupportedError("the interval must be between one second and ten years")
    return Every(round(period_ms), start and cron(start).expression)


def _matches(expression: str, after: Millis, zone: ZoneInfo) -> Iterator[Millis]:
    """Only with five fields does cronsim keep a time of day to once a day when the clocks
    change. So it finds the minutes, and the seconds are added here."""
    seconds = sorted(CronSim(expression, _ANY_TIME).seconds)
    before = datetime.fromtimestamp(after // MINUTE_MS * 60 - 1, zone)
    minutes = CronSim(expression.partition(" ")[2], before)
    # In n8n either day field may match, unless one of them allows every day.
    weekdays = {each % 7 for each in minutes.weekdays if isinstance(each, int)}
    minutes.day_and = minutes.days >= set(range(1, 32)) or len(weekdays) == 7
    for minute in minutes:
        for second in seconds:
            if (moment := (int(minute.timestamp()) + second) * SECOND_MS) > after:
                yield moment
