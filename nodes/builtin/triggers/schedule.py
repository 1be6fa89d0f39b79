"""Schedule Trigger."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from ....engine.data import ONE_EMPTY_ITEM, Millis
from ...sdk.context import Context
from ...sdk.errors import UnsupportedError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Inside
from ...sdk.unfilled import UnfilledError
from .scheduled import Scheduled
from .timetable import HOUR_MS, MINUTE_MS, SECOND_MS, Rule, Timetable, cron, every

MAX_INTERVAL = 1000
"""Of days, weeks or months."""


class _Interval(Fields, frozen=True):
    field: Literal["seconds", "minutes", "hours", "days", "weeks", "months", "cronExpression"] = (
        "days"
    )
    seconds_interval: int = 30
    minutes_interval: int = 5
    hours_interval: int = 1
    days_interval: int = 1
    weeks_interval: int = 1
    months_interval: int = 1
    trigger_at_day_of_month: int = 1
    trigger_at_day: list[int] | None = None
    trigger_at_hour: int = 0
    trigger_at_minute: int = 0
    expression: str = ""


class _Parameters(Fields, frozen=True):
    rule: Annotated[list[_Interval] | None, Inside("interval")] = None
    misfire_policy: Literal["skip", "coalesce", "coalesce_owner"] | None = None
    misfire_grace_seconds: int = 0


class ScheduleTrigger(Scheduled[_Parameters]):
    """Starts a run every so many seconds, minutes, hours, days, weeks or months, or by cron."""

    title = "Schedule Trigger"
    versions = (1, 1.1, 1.2, 1.3, 1.4)
    shape = _Parameters

    def timetable_of(self, parameters: _Parameters) -> Timetable:
        intervals = parameters.rule
        return Timetable(
            tuple(map(_rule, [_Interval()] if intervals is None else intervals)),
            "none" if parameters.misfire_policy == "skip" else "one",
            max(0, parameters.misfire_grace_seconds) * SECOND_MS or None,
        )

    async def tick(self, context: Context, due: Millis) -> Sequence[Item]:
        return [_item(datetime.fromtimestamp(due / SECOND_MS, ZoneInfo(context.run.timezone)))]

    async def run(self, context: Context) -> Outputs:
        if context.fed[0].items == ONE_EMPTY_ITEM:  # started by hand, with no input
            return [await self.tick(context, context.host.now())]
        return await super().run(context)


def _rule(given: _Interval) -> Rule:
    minute = given.trigger_at_minute
    time = f"{minute} {given.trigger_at_hour}"
    match given.field:
        case "cronExpression":
            if not given.expression.strip():
                raise UnfilledError("expression")
            return cron(given.expression)
        case "seconds":
            size = _at_least_one(given.seconds_interval)
            return cron(f"*/{size} * * * * *") if size <= 60 else every(size * SECOND_MS)
        case "minutes":
            size = _at_least_one(given.minutes_interval)
            return every(size * MINUTE_MS, "* * * * *") if 60 % size else cron(f"*/{size} * * * *")
        case "hours":
            size = _at_least_one(given.hours_interval)
            if size == 1 or 24 % size:
                return every(size * HOUR_MS, f"{minute} * * * *")
            # Without a star these are times of day, each kept to once when the clocks change.
            return cron(f"{minute} 0-23/{size} * * *")
        case "days":
            return cron(f"{time} * * *", _stride(given.days_interval), "days")
        case "weeks":
            days = [0] if given.trigger_at_day is None else given.trigger_at_day
            weekdays = ",".join(map(str, days)) or "*"
            return cron(f"{time} * * {weekdays}", _stride(given.weeks_interval), "weeks")
        case "months":
            size, day = _stride(given.months_interval), given.trigger_at_day_of_month
            if 12 % size:
                return cron(f"{time} {day} * *", size, "months")
            return cron(f"{time} {day} */{size} *")


def _at_least_one(interval: int) -> int:
    if interval < 1:
        raise UnsupportedError(f"the interval must be at least 1, not {interval}")
    return interval


def _stride(interval: int) -> int:
    if interval > MAX_INTERVAL:
        raise UnsupportedError(f"the interval must be at most {MAX_INTERVAL}, not {interval}")
    return _at_least_one(interval)


def _item(at: datetime) -> Item:
    timestamp = at.isoformat(timespec="milliseconds")
    time = f"{at.hour % 12 or 12}:{at:%M:%S} {'am' if at.hour < 12 else 'pm'}"
    suffix = "th" if 10 < at.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(at.day % 10, "th")
    fields = {
        "timestamp": timestamp,
        "Readable date": f"{at:%B} {at.day}{suffix} {at.year}, {time}",
        "Readable time": time,
        "Day of week": f"{at:%A}",
        "Year": f"{at:%Y}",
        "Month": f"{at:%B}",
        "Day of month": f"{at:%d}",
        "Hour": f"{at:%H}",
        "Minute": f"{at:%M}",
        "Second": f"{at:%S}",
        "Timezone": f"{at.tzinfo} (UTC{timestamp[-6:]})",
    }
    return Item(fields, 0)
