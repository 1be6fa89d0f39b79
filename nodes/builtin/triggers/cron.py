"""Cron and Interval, which Schedule Trigger has replaced in n8n."""

from typing import Annotated, Literal

from ...sdk.parameters import Fields, Inside
from .scheduled import Scheduled
from .timetable import HOUR_MS, MINUTE_MS, SECOND_MS, Timetable, cron, every

_UNIT_MS = {"seconds": SECOND_MS, "minutes": MINUTE_MS, "hours": HOUR_MS}


class Time(Fields, frozen=True):
    mode: Literal[
        "everyMinute", "everyHour", "everyDay", "everyWeek", "everyMonth", "everyX", "custom"
    ] = "everyDay"
    hour: int = 14
    minute: int = 0
    day_of_month: int = 1
    weekday: str = "1"
    cron_expression: str = "* * * * * *"
    value: int = 2
    unit: Literal["minutes", "hours"] = "hours"

    @property
    def expression(self) -> str:
        time, every = f"{self.minute} {self.hour}", f"*/{self.value}"
        return {
            "everyMinute": "* * * * *",
            "everyHour": f"{self.minute} * * * *",
            "everyDay": f"{time} * * *",
            "everyWeek": f"{time} * * {self.weekday}",
            "everyMonth": f"{time} {self.day_of_month} * *",
            "everyX": f"{every} * * * *" if self.unit == "minutes" else f"0 {every} * * *",
            "custom": self.cron_expression,
        }[self.mode]


class _CronParameters(Fields, frozen=True):
    trigger_times: Annotated[list[Time], Inside("item")] = []


class CronTrigger(Scheduled[_CronParameters]):
    """Starts a run, with one empty item, at each of its times."""

    title = "Cron"
    versions = (1,)
    shape = _CronParameters

    def timetable_of(self, parameters: _CronParameters) -> Timetable:
        return Timetable(tuple(cron(each.expression) for each in parameters.trigger_times))


class _IntervalParameters(Fields, frozen=True):
    interval: float = 1
    unit: Literal["seconds", "minutes", "hours"] = "seconds"


class IntervalTrigger(Scheduled[_IntervalParameters]):
    """Starts a run, with one empty item, at a fixed interval from when it was deployed."""

    title = "Interval"
    versions = (1,)
    shape = _IntervalParameters

    def timetable_of(self, parameters: _IntervalParameters) -> Timetable:
        return Timetable((every(parameters.interval * _UNIT_MS[parameters.unit]),))
